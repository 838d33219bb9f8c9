"""An agent of the working copy, and the files that it needs to run in another repository."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files.layout import AGENT_FOLDERS, SHARED_FOLDER, SKILL_FOLDERS
from repocrew.agents.working_copy import load_agents
from repocrew.playground import PlaygroundError
from repocrew.playground.git import users_git
from repocrew.triggers.matching import names_of

_HOOK_FOLDERS = tuple(folder.replace("/skills", "/hooks") for folder in SKILL_FOLDERS)
# The folders that travel with an agent. Rule files such as AGENTS.md stay with their code.
AGENT_SETUP = (*AGENT_FOLDERS, SHARED_FOLDER, *SKILL_FOLDERS, *_HOOK_FOLDERS)


class LocalFile(NamedTuple):
    mode: str
    content: bytes


@dataclass(frozen=True)
class LocalAgent:
    root: Path
    definition: AgentDefinition
    # The files that the working copy's agents were read from, whether or not git ignores them.
    sources: frozenset[str]
    # The rule files among them, and the files that those import.
    rule_sources: frozenset[str]

    def setup_files(self) -> dict[str, LocalFile]:
        """Leaves out the rule files, since today's may describe the bugs of an older change."""
        options = ("-z", "--cached", "--others", "--exclude-standard", "--exclude=.env")
        listing = users_git(self.root).run("ls-files", *options, "--", *AGENT_SETUP)
        paths = {os.fsdecode(path) for path in listing.split(b"\0")[:-1]}
        paths |= self.sources - self.rule_sources
        return {path: file for path in sorted(paths) if (file := _read(self.root / path))}


def find_agent(root: Path, handle: str) -> LocalAgent:
    own = load_agents(root)
    found = [*own.agents, *load_agents(root, shared=True).agents]
    for file in found:
        if handle.lstrip("@/").lower() in names_of(file.definition):
            if file.errors:
                errors = "\n".join(map(str, file.errors))
                raise PlaygroundError(f"{file.handle} has errors, so it cannot start:\n{errors}")
            return LocalAgent(root, file.definition, own.sources, own.rules.sources)
    known = ", ".join(file.handle for file in found) or "none; `repocrew init` writes some"
    errors = "".join(f"\n{error}" for error in own.errors)
    raise PlaygroundError(f"There is no agent {handle}. This working copy has: {known}.{errors}")


def _read(path: Path) -> LocalFile | None:
    """None for a file that has been deleted, and for a submodule."""
    if path.is_symlink():
        return LocalFile("120000", os.fsencode(path.readlink()))
    if not path.is_file():
        return None
    return LocalFile("100755" if os.access(path, os.X_OK) else "100644", path.read_bytes())
