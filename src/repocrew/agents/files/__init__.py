"""Reading agent files. The server fetches what is needed, and then reads it:

tree, contents = index_tree(listing), {}
while paths := needed_paths(tree, contents):
    contents |= fetch(paths)
found = read_agents(tree, contents)
"""

from repocrew.agents.files.layout import PROTECTED_PATHS, ROOTS, SETUP_SCRIPT, is_agent_path
from repocrew.agents.files.parsing import parse_file
from repocrew.agents.files.repository import needed_paths, read_agents
from repocrew.agents.files.results import AgentFile, AgentFiles, Problem, describe
from repocrew.agents.files.tree import TreeEntry, index_tree

__all__ = [
    "PROTECTED_PATHS",
    "ROOTS",
    "SETUP_SCRIPT",
    "AgentFile",
    "AgentFiles",
    "Problem",
    "TreeEntry",
    "describe",
    "index_tree",
    "is_agent_path",
    "needed_paths",
    "parse_file",
    "read_agents",
]
