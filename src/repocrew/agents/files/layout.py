"""Where a repository keeps its agents, skills and instructions, and how large they may be."""

from posixpath import basename, dirname
from typing import Literal

MAX_FILE_BYTES = 256 * 1024
MAX_AGENTS = 512
MAX_DEPTH = 32
MAX_NODES = 10_000

# If two agents have the same handle, the one in the earlier folder wins.
AGENT_FOLDERS = (
    ".distroface/agents",
    ".github/agents",
    ".ai/agents",
    ".claude/agents",
    ".cursor/agents",
    ".agents/agents",
    ".openhands/agents",
    ".codex/agents",
    ".opencode/agents",
    ".opencode/agent",
)
SHARED_FOLDER = "shared-agents"
SKILL_FOLDERS = (
    *(".github/skills", ".ai/skills", ".claude/skills", ".agents/skills", ".openhands/skills"),
    *(".cursor/skills", ".codex/skills", ".opencode/skills", ".opencode/skill"),
)
INSTRUCTION_FILES = (
    "AGENTS.md",
    ".distroface/AGENTS.md",
    ".distroface/agents/instructions.md",
    ".github/copilot-instructions.md",
    "CLAUDE.md",
)
# These apply to the folder that they are in, at any depth.
NESTED_RULE_FILES = (
    ".claude/CLAUDE.md",
    ".cursor/BUGBOT.md",
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
)
_ROOT_ONLY_RULE_FILES = ("REVIEW.md", ".coderabbit.yaml", ".coderabbit.yml", ".pr_agent.toml")
ROOT_RULE_FILES = tuple(
    dict.fromkeys((*INSTRUCTION_FILES, *NESTED_RULE_FILES, *_ROOT_ONLY_RULE_FILES))
)
# These folders of rules may be at any depth too. The values are their files' suffixes.
RULE_FOLDERS = {
    ".github/instructions": (".instructions.md",),
    ".claude/rules": (".md",),
    ".cursor/rules": (".mdc", ".md"),
}
GITATTRIBUTES = ".gitattributes"
CODEX_CONFIG = ".codex/config.toml"
# opencode merges these, and a later one overrides an earlier one.
OPENCODE_CONFIGS = (
    *("opencode.json", "opencode.jsonc"),
    *(".opencode/opencode.json", ".opencode/opencode.jsonc"),
)
FACTORY = ".github/agents/factory.py"
# Listings show this name when no agent's name can be read from the file.
FACTORY_NAME = "factory.py"
SETUP_SCRIPT = ".github/agents/setup.sh"

# All the folders above lie under one of these top-level names.
ROOTS = frozenset(
    path.split("/")[0]
    for path in (*AGENT_FOLDERS, SHARED_FOLDER, *SKILL_FOLDERS, *INSTRUCTION_FILES)
)
# These are gitignore patterns. With no final slash they also match a symlink to a folder.
PROTECTED_PATHS = (
    "/.github/workflows",
    *(f"/{folder}" for folder in (*AGENT_FOLDERS, SHARED_FOLDER, *SKILL_FOLDERS)),
    *(f"/{path}" for path in ROOT_RULE_FILES if path not in NESTED_RULE_FILES),
    *(f"**/{path}" for path in (*NESTED_RULE_FILES, *RULE_FOLDERS)),
    "/.codex/**/*.toml",
    *(f"/{path}" for path in OPENCODE_CONFIGS),
)

_INSTRUCTION_NAMES = frozenset(basename(path) for path in INSTRUCTION_FILES)


def rule_folder(path: str) -> str | None:
    """Returns the folder that a rule file applies to, or None if the path is no rule file."""
    path = f"/{path}"
    for name in (*NESTED_RULE_FILES, GITATTRIBUTES):
        if path.endswith(f"/{name}"):
            return path.removesuffix(f"/{name}")[1:]
    inside = (path.partition(f"/{name}/") for name in RULE_FOLDERS)
    return next((folder[1:] for folder, name, _ in inside if name), None)


def agent_folders(*, shared: bool) -> tuple[str, ...]:
    return (SHARED_FOLDER,) if shared else AGENT_FOLDERS


def names_an_agent(path: str) -> bool:
    """Whether a file inside an agent folder is an agent."""
    name = basename(path)
    if name in _INSTRUCTION_NAMES or name.lower() in ("readme.md", "index.md"):
        return False
    suffix = ".toml" if path.startswith(".codex/") else ".md"
    return name.lower().endswith(suffix) and not name.startswith(".")


def is_agent_path(path: str, *, shared: bool = False) -> bool:
    """Whether a change to this path can change the agents."""
    is_codex = path.startswith(".codex/") and names_an_agent(path)
    if not shared and (is_codex or path in (FACTORY, *OPENCODE_CONFIGS)):
        return True
    return any(
        # If the folder or its parent is a symlink, it shows up as a changed path itself.
        path in (folder, dirname(folder))
        or (path.startswith(f"{folder}/") and names_an_agent(path))
        for folder in agent_folders(shared=shared)
    )


def call_name(path: str) -> str:
    """Derive an agent's name from its file's path. The result is not yet a slug."""
    path = path.encode(errors="replace").decode()
    name = basename(path)
    if name.lower() == "agent.md" and dirname(path) not in (*AGENT_FOLDERS, SHARED_FOLDER):
        return basename(dirname(path))
    suffixes = (suffix for suffix in (".agent.md", ".md", ".toml") if name.lower().endswith(suffix))
    return name[: len(name) - len(next(suffixes, ""))]


def default_tools(path: str) -> Literal["code", "custom"]:
    """Choose the default tools for a file that has a header, is not strict and lists none."""
    if path.startswith((".ai/", ".claude/", ".cursor/", ".codex/", ".opencode/")):
        return "code"
    copilot = path.startswith((".github/", f"{SHARED_FOLDER}/"))
    return "code" if copilot and path.lower().endswith(".agent.md") else "custom"
