"""The table of built-in tools: what each does, who has it, and what other dialects call it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

Kind = Literal["review", "code", "chat", "triage", "custom"]
Approval = Literal["none", "diffs", "commits", "all_writes"]
# `edit` changes only what the session holds, `run` is unsafe to repeat, `write` changes GitHub.
Effect = Literal["read", "edit", "run", "write"]


@dataclass(frozen=True)
class ToolTraits:
    # The kinds of agent that have it by default, separated by spaces.
    kinds: str = ""
    # Dialects grant and deny tools by group.
    group: Literal["reading", "editing", "committing", "replying", "other"] = "other"
    effect: Effect = "read"
    # The loosest approval policy under which a call waits for a person.
    pauses_from: Approval | None = None
    # Whether a session that an outsider started, or a `readonly` agent, keeps it.
    outsiders: bool = False
    readonly: bool = False
    # What hooks written for other tools call it. Claude Code's name comes first.
    hook_names: str = ""
    # The tool does part of what these tools do, so their denials and hooks apply to it too.
    covered_by: str = ""
    # Unless an agent lists it, it works only on a pull request that the agent opened.
    own_pull_only: bool = False
    # Only writers can change what it shows. Any other tool that reads may show outsiders' text.
    trusted_output: bool = False
    # It posts the model's text, which a public request for approval therefore must not quote.
    posts_text: bool = False


_reads = partial(ToolTraits, group="reading", outsiders=True, readonly=True)
_reads_code = partial(_reads, trusted_output=True)
_edits = partial(ToolTraits, group="editing", effect="edit")
_commits = partial(ToolTraits, group="committing", effect="write", pauses_from="diffs")
_writes = partial(ToolTraits, effect="write", pauses_from="all_writes")
_posts = partial(_writes, posts_text=True)
_replies = partial(_posts, group="replying", outsiders=True, readonly=True)
_ALL = "review code chat triage custom"

# A model is offered its tools in this order.
TRAITS = {
    "list_files": _reads_code("review code chat custom", hook_names="Glob LS"),
    "read_file": _reads_code(_ALL, hook_names="Read"),
    "search_code": _reads_code(_ALL, hook_names="Grep"),
    "find_definition": _reads_code(_ALL, covered_by="search_code read_file"),
    "find_references": _reads_code(_ALL, covered_by="search_code read_file"),
    "write_file": _edits("code", hook_names="Write file_editor"),
    "edit_file": _edits("code", hook_names="Edit MultiEdit file_editor"),
    "delete_file": _edits("code", hook_names="Edit Write file_editor"),
    "rename_file": _edits("code", hook_names="Edit Write file_editor"),
    "get_diff": _reads_code("review code chat custom"),
    "get_repository_info": _reads_code(_ALL),
    "get_issue": _reads(_ALL),
    "get_pull_request": _reads("review code chat custom"),
    "search_issues": _reads("code chat triage custom"),
    "list_commits": _reads_code(_ALL),
    "get_commit": _reads_code(_ALL, covered_by="list_commits read_file"),
    "blame": _reads_code(_ALL, covered_by="list_commits read_file"),
    "get_checks": _reads("review code chat"),
    "get_workflow_run_log": _reads("review code chat"),
    "post_comment": _replies(_ALL),
    "create_issue": _posts("code triage custom"),
    "submit_review": _replies("review"),
    # For outsiders, these two keep to `allowed_labels` and to the session's own item.
    "update_issue": _posts("code triage", outsiders=True),
    "label": _writes(outsiders=True),
    "close": _writes(),
    "request_review": _writes("code"),
    "record_verdict": _replies(effect="edit", pauses_from=None, posts_text=False),
    "commit": _commits("code"),
    "push_fix": _commits(),
    "merge_base": _commits("code", own_pull_only=True),
    "open_pull_request": _posts("code", pauses_from="commits"),
    "update_pull_request": _posts(
        "code",
        pauses_from="commits",
        own_pull_only=True,
        covered_by="open_pull_request update_issue",
    ),
    "reply_to_thread": _posts("code", own_pull_only=True, covered_by="post_comment"),
    "run_command": ToolTraits(
        "code", effect="run", pauses_from="commits", hook_names="Bash terminal"
    ),
    "fetch_url": ToolTraits(readonly=True, hook_names="WebFetch"),
    "load_skill": ToolTraits(outsiders=True, readonly=True, hook_names="Skill"),
    "remember": ToolTraits(effect="edit"),
    # A delegate inherits its caller's standing and `readonly`.
    "delegate": ToolTraits(effect="edit", outsiders=True, readonly=True, hook_names="Task Agent"),
}


def _group(name: str) -> frozenset[str]:
    return frozenset(tool for tool, traits in TRAITS.items() if traits.group == name)


ANY_MCP = "mcp__*"
ALL_TOOLS = frozenset(TRAITS)
READING, EDITING, COMMITTING = _group("reading"), _group("editing"), _group("committing")
REPLYING = _group("replying")
BRANCH_CHANGING = EDITING | COMMITTING | {"open_pull_request", "update_pull_request"}
KEPT_WHEN_READONLY = frozenset(tool for tool, traits in TRAITS.items() if traits.readonly)
KEPT_FOR_OUTSIDERS = frozenset(tool for tool, traits in TRAITS.items() if traits.outsiders)
KIND_DEFAULTS: dict[Kind, frozenset[str]] = {
    kind: frozenset(tool for tool, traits in TRAITS.items() if kind in traits.kinds.split())
    for kind in get_args(Kind)
}
OWN_PULL_ONLY = frozenset(tool for tool, traits in TRAITS.items() if traits.own_pull_only)
# `*` stands for these. It omits OWN_PULL_ONLY, since listing those allows any pull request.
WILDCARD = KIND_DEFAULTS["code"] - OWN_PULL_ONLY

_SEARCHING = {"search_code", "find_definition", "find_references"}
_ALIAS_ROWS: dict[str, Iterable[str]] = {
    "Read NotebookRead LS readFile changes githubRepo": READING - _SEARCHING,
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


def dialect_names(tool: str) -> tuple[str, ...]:
    return tuple(TRAITS[tool].hook_names.split()) if tool in TRAITS else ()


def covering_tools(tool: str) -> tuple[str, ...]:
    """The tool itself, then those whose denials and hooks also cover it."""
    return (tool, *(TRAITS[tool].covered_by.split() if tool in TRAITS else ()))


def matcher_names(tool: str) -> list[str]:
    """Every name by which a hook selects the tool. A hook on `commit` guards all commits."""
    tools = (tool, "commit") if tool in COMMITTING else covering_tools(tool)
    return [name for each in tools for name in (each, *dialect_names(each))]


def is_mcp(name: str) -> bool:
    return name.startswith("mcp__")


def covers(entries: Iterable[str], tool: str) -> bool:
    """Whether a list names an MCP tool or its server (`mcp__server`), ignoring case."""
    parts = tool.lower().split("__")
    names = {ANY_MCP, *("__".join(parts[:length]) for length in range(2, len(parts) + 1))}
    return any(entry.lower() in names for entry in entries)


def stricter(first: Approval, second: Approval) -> Approval:
    return max(first, second, key=get_args(Approval).index)
