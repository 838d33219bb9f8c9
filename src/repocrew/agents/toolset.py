"""Our tools by name: their groups, each kind's default, and what other dialects call them."""

from collections.abc import Iterable
from typing import Literal, get_args

Kind = Literal["review", "code", "chat", "triage", "custom"]
Approval = Literal["none", "diffs", "commits", "all_writes"]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


READING = _names(
    "get_repository_info list_files read_file search_code get_diff get_pull_request get_issue"
    " search_issues list_commits get_checks get_workflow_run_log"
)
EDITING = _names("write_file edit_file delete_file rename_file")
COMMITTING = _names("commit push_fix merge_base")
BRANCH_CHANGING = EDITING | COMMITTING | {"open_pull_request"}
REPLYING = _names("post_comment submit_review record_verdict")
ITEM_CHANGING = _names("update_issue create_issue request_review label close")
EXTENDING = _names("run_command delegate fetch_url load_skill remember")
ANY_MCP = "mcp__*"
ALL_TOOLS = READING | BRANCH_CHANGING | REPLYING | ITEM_CHANGING | EXTENDING
# What `readonly` leaves of the tools an agent has. A delegate inherits `readonly`.
KEPT_WHEN_READONLY = READING | REPLYING | {"delegate", "fetch_url", "load_skill"}

_REVIEW = READING - {"get_issue", "search_issues"} | {"post_comment", "submit_review"}
_CHAT = READING | {"post_comment"}
_CODE = _names("commit open_pull_request run_command request_review update_issue create_issue")
KIND_DEFAULTS: dict[Kind, frozenset[str]] = {
    "review": _REVIEW,
    "chat": _CHAT,
    "code": _CHAT | EDITING | _CODE,
    "triage": _names(
        "get_repository_info read_file search_code get_issue search_issues list_commits"
        " update_issue create_issue post_comment"
    ),
    "custom": _CHAT - {"get_checks", "get_workflow_run_log"} | {"create_issue"},
}

_ALIAS_ROWS: dict[str, Iterable[str]] = {
    "Read NotebookRead LS readFile changes githubRepo": READING - {"search_code"},
    "Grep Glob search codebase usages": ["search_code", "list_files"],
    "Edit MultiEdit Write NotebookEdit editFiles createFile file_editor": (
        EDITING | {"read_file", "commit", "open_pull_request"}
    ),
    "Bash execute shell terminal powershell runCommands runInTerminal runTests runTasks": [
        "run_command"
    ],
    "Task agent custom-agent": ["delegate"],
    "WebFetch fetch web": ["fetch_url"],
    "Skill": ["load_skill"],
    "diff": ["get_diff"],
    "search_items": ["search_issues"],
    "comment": ["post_comment"],
    "review": ["submit_review"],
    "open_pr": ["open_pull_request"],
}
# Other dialects' names, in lower case, and the tools that each grants.
ALIASES = {
    name.lower(): frozenset(tools) for row, tools in _ALIAS_ROWS.items() for name in row.split()
}

_DIALECT_NAMES = {
    "read_file": ("Read",),
    "list_files": ("Glob", "LS"),
    "search_code": ("Grep",),
    "write_file": ("Write", "file_editor"),
    "edit_file": ("Edit", "MultiEdit", "file_editor"),
    "delete_file": ("Edit", "Write", "file_editor"),
    "rename_file": ("Edit", "Write", "file_editor"),
    "run_command": ("Bash", "terminal"),
    "delegate": ("Task", "Agent"),
    "fetch_url": ("WebFetch",),
    "load_skill": ("Skill",),
}


def dialect_names(tool: str) -> tuple[str, ...]:
    """What hooks written for other tools call one of ours. Claude Code's name comes first."""
    return _DIALECT_NAMES.get(tool, ())


def is_mcp(name: str) -> bool:
    return name.startswith("mcp__")


def covers(entries: Iterable[str], tool: str) -> bool:
    """Whether a list names an MCP tool in any case, itself or (as `mcp__server`) by its server."""
    parts = tool.lower().split("__")
    names = {ANY_MCP, *("__".join(parts[:length]) for length in range(2, len(parts) + 1))}
    return any(entry.lower() in names for entry in entries)


def stricter(first: Approval, second: Approval) -> Approval:
    return max(first, second, key=get_args(Approval).index)
