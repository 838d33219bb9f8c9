"""Resolves a tool name in an agent file to the tools that it grants or denies."""

import re
from collections.abc import Collection
from typing import Literal

from repocrew.agents import toolset
from repocrew.agents.spelling import one_typo_apart

# These tools only make sense in an editor or a terminal, so they grant nothing here.
_EDITOR_ONLY_NAMES = (
    "TodoWrite TodoRead todo todos task_tracker WebSearch web_search AskUserQuestion ExitPlanMode"
    " SlashCommand BashOutput KillShell KillBash browser browser_tool_set think problems vscode"
    " vscodeAPI extensions new openSimpleBrowser searchResults findTestFiles testFailure"
    " terminalLastCommand terminalSelection getTerminalOutput getTaskOutput awaitTerminal"
    " activePullRequest copilotCodingAgent LSP ToolSearch Monitor EnterPlanMode"
    " SendMessage TaskCreate TaskGet TaskList TaskUpdate TaskOutput TaskStop"
)
_EDITOR_ONLY = frozenset(_EDITOR_ONLY_NAMES.lower().split())
# Ours come last, so that a suggestion prefers `read_file` to `readfile`.
KNOWN = dict.fromkeys([*toolset.ALIASES, *sorted(toolset.ALL_TOOLS)])
_GITHUB_READS = re.compile(r"\*|(get|list|search)_\w+|\w+_read")
# This matches a name with an optional `(pattern)`. Anything else may be two joined names.
_ONE_NAME = re.compile(r"[\w./*-]++\s*+(?:\((?:[^()]|\([^()]*+\))*+\))?")

# These are the reasons why a name may grant nothing.
NoGrant = Literal["editor", "pattern", "unknown"]
# These are the reasons why a denial may remove nothing. A typo leaves the meant tool granted.
NoDenial = Literal["harmless", "unknown", "typo"]


def resolve_grant(name: str, servers: Collection[str]) -> frozenset[str] | NoGrant:
    """Return the built-in tools and `mcp__` entries that a written name grants."""
    name = name.removesuffix("(*)")
    lower = name.lower()
    every_server = frozenset(f"mcp__{server}" for server in servers)
    if name in ("*", "mcp__*"):
        return every_server | (toolset.WILDCARD if name == "*" else frozenset())
    if "(" in name:
        return "pattern"
    if lower in KNOWN:
        return frozenset({lower}) if lower in toolset.ALL_TOOLS else toolset.ALIASES[lower]
    if entry := _mcp_entry(name, servers):
        return frozenset({entry})
    if "/" in name:
        return _resolve_in_set(*lower.split("/", 1))
    return "editor" if lower in _EDITOR_ONLY else "unknown"


def _mcp_entry(name: str, servers: Collection[str]) -> str | None:
    by_lower = {server.lower(): server for server in servers}
    written = name[5:] if toolset.is_mcp(name.lower()) else name.replace("/", "__", 1)
    server, _, tool = written.partition("__")
    if server.lower() not in by_lower or ("*" in tool and tool != "*"):
        return None
    return f"mcp__{by_lower[server.lower()]}__{tool or '*'}".removesuffix("__*")


def _resolve_in_set(group: str, tool: str) -> frozenset[str] | NoGrant:
    """Resolve VS Code's `set/tool` form. A tool of an undeclared server grants nothing."""
    if group == "github":
        if tool in toolset.ALL_TOOLS:
            return frozenset({tool})
        return toolset.ALIASES["read"] if _GITHUB_READS.fullmatch(tool) else "unknown"
    if group not in toolset.ALIASES:
        return "editor" if group in _EDITOR_ONLY else "unknown"
    if tool in _EDITOR_ONLY:
        return "editor"
    return resolve_grant(tool, ()) if tool in KNOWN else toolset.ALIASES[group]


def resolve_denial(name: str, servers: Collection[str]) -> frozenset[str] | NoDenial:
    """Return the tools that a denial removes. A pattern cannot be enforced, so it denies all."""
    if not _ONE_NAME.fullmatch(name):
        return "typo"
    name = name.partition("(")[0].strip()
    if name == "*":
        return toolset.ALL_TOOLS | {toolset.ANY_MCP}
    if toolset.is_mcp(name.lower()):
        return _resolve_mcp_denial(name[5:], servers)
    tools = resolve_grant(name, servers)
    if tools == "unknown":
        if _resembles_a_tool(name):
            return "typo"
        if re.fullmatch(r"[\w.*-]+/[\w.*-]+", name):
            return _resolve_mcp_denial(name.replace("/", "__"), servers)
        return "typo" if "*" in name else "unknown"
    if isinstance(tools, str):
        return "harmless"
    if tools >= toolset.EDITING:
        tools |= toolset.BRANCH_CHANGING
    return tools - toolset.READING or tools


def is_pattern(name: str) -> bool:
    """Whether a denial names only some uses of a tool, or only some tools of a server."""
    whole = name.removesuffix("(*)").removesuffix("__*").removesuffix("/*")
    return whole != "*" and ("(" in whole or "*" in whole)


def _resolve_mcp_denial(name: str, servers: Collection[str]) -> frozenset[str] | NoDenial:
    server, _, tool = name.partition("__")
    if "*" in server:
        return frozenset({toolset.ANY_MCP})
    entry = f"mcp__{server}" if "*" in tool else f"mcp__{name}".removesuffix("__")
    declared = _mcp_entry(entry, servers)
    if not declared and any(one_typo_apart(server.lower(), own.lower()) for own in servers):
        return "typo"
    # GitHub's MCP server shares tool names with us, such as `create_issue`.
    ours = {tool.lower()} & toolset.ALL_TOOLS if server.lower() == "github" else set()
    # Keep the denial even if the server is undeclared, since delegates inherit denials.
    return frozenset({declared or entry, *ours - toolset.READING})


def _resembles_a_tool(name: str) -> bool:
    words = re.findall(r"[\w-]+", name[:200].lower().rpartition("/")[2])
    return any(word == known or one_typo_apart(word, known) for word in words for known in KNOWN)
