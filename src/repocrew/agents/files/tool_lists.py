"""What the tool names in a file grant, and what they deny."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from repocrew.agents import toolset
from repocrew.agents.fields import MAX_NAMES
from repocrew.agents.files.header import MAX_PROBLEMS, Findings, Setting
from repocrew.agents.spelling import as_flag, one_typo_apart, quoted, split_list, suggestion

# They mean something in an editor or a terminal, and nothing here.
_EDITOR_ONLY_NAMES = (
    "TodoWrite TodoRead todo todos task_tracker WebSearch web_search AskUserQuestion ExitPlanMode"
    " SlashCommand BashOutput KillShell KillBash browser browser_tool_set think problems vscode"
    " vscodeAPI extensions new openSimpleBrowser searchResults findTestFiles testFailure"
    " terminalLastCommand terminalSelection getTerminalOutput getTaskOutput awaitTerminal"
    " activePullRequest copilotCodingAgent"
)
_EDITOR_ONLY = frozenset(_EDITOR_ONLY_NAMES.lower().split())
# Ours come last, so that a suggestion prefers `read_file` to `readfile`.
_KNOWN = dict.fromkeys([*toolset.ALIASES, *sorted(toolset.ALL_TOOLS)])
_GITHUB_READS = re.compile(r"\*|(get|list|search)_\w+|\w+_read")

# Why a name grants nothing.
Miss = Literal["editor", "pattern", "unknown"]


def resolve(name: str, servers: Collection[str]) -> frozenset[str] | Miss:
    """Our tools, and the `mcp__` entries, that one written name stands for."""
    name = name.removesuffix("(*)")
    lower = name.lower()
    every_server = frozenset(f"mcp__{server}" for server in servers)
    if name in ("*", "mcp__*"):
        return every_server | (toolset.KIND_DEFAULTS["code"] if name == "*" else frozenset())
    if "(" in name:
        return "pattern"
    if lower in _KNOWN:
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


def _resolve_in_set(group: str, tool: str) -> frozenset[str] | Miss:
    """VS Code's `set/tool`. Under an undeclared server, even `db/execute` means nothing."""
    if group == "github":
        if tool in toolset.ALL_TOOLS:
            return frozenset({tool})
        return toolset.ALIASES["read"] if _GITHUB_READS.fullmatch(tool) else "unknown"
    if group not in toolset.ALIASES:
        return "editor" if group in _EDITOR_ONLY else "unknown"
    if tool in _EDITOR_ONLY:
        return "editor"
    return resolve(tool, ()) if tool in _KNOWN else toolset.ALIASES[group]


def _withheld(name: str, servers: Collection[str]) -> frozenset[str] | Miss:
    """What denying a name takes away. A pattern cannot be enforced, so its whole tool goes."""
    name = name.partition("(")[0].strip()
    if name == "*":
        return toolset.ALL_TOOLS | {toolset.ANY_MCP}
    if toolset.is_mcp(name.lower()):
        server, _, tool = name[5:].partition("__")
        whole = f"mcp__{server}" if "*" in tool else f"mcp__{name[5:]}"
        # Kept even for an undeclared server, since delegates inherit denials.
        return frozenset({_mcp_entry(whole, servers) or whole})
    tools = resolve(name, servers)
    if tools == "unknown" and re.fullmatch(r"[\w.-]+/[\w.*-]+", name) and not _nearly_known(name):
        return _withheld(f"mcp__{name.replace('/', '__')}", servers)
    if isinstance(tools, str) or tools <= toolset.READING:
        return tools
    if tools >= toolset.EDITING:
        tools |= toolset.BRANCH_CHANGING
    return tools - toolset.READING


@dataclass
class ToolLists:
    """Reads a file's `tools` and `disallowedTools`."""

    servers: Collection[str]
    strict: bool
    findings: Findings
    granted: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    # The names under `tools`; None while the file leaves them to the default.
    written: list[str] | None = None

    def read_grants(self, setting: Setting) -> None:
        if isinstance(setting.value, dict) and setting.value:
            self._read_switches(setting)
        else:
            self._grant(setting, self._names(setting))

    def read_denials(self, setting: Setting) -> None:
        self._deny(setting, self._names(setting))

    def _names(self, setting: Setting) -> list[str]:
        items = setting.value or []
        items = [items] if isinstance(items, str) else items
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            self.findings.error(setting, f"{quoted(setting.key)} must be a list of tool names.")
            return []
        names = list(dict.fromkeys(name for item in items for name in split_list(item)))
        if len(names) > MAX_NAMES:
            self.findings.error(setting, f"{quoted(setting.key)} may list {MAX_NAMES:,} names.")
        return names[:MAX_NAMES]

    def _read_switches(self, setting: Setting) -> None:
        switches = {str(name): as_flag(value) for name, value in setting.value.items()}
        for name, flag in switches.items():
            if flag is None:
                self.findings.error(setting, f"{quoted(name)} must be true or false.", name)
        self._deny(setting, [name for name, flag in switches.items() if not flag])
        if allowed := [name for name, flag in switches.items() if flag]:
            self._grant(setting, allowed)

    def _grant(self, setting: Setting, names: list[str]) -> None:
        self.written = names
        missed: dict[str, Miss] = {}
        for name in names:
            if isinstance(tools := resolve(name, self.servers), str):
                missed[name] = tools
            else:
                self.granted |= tools
        unknown = [name for name, miss in missed.items() if miss == "unknown"]
        if self.strict:
            for name in unknown[:MAX_PROBLEMS]:
                self.findings.error(setting, _unknown_tool(name), name)
                del missed[name]
        if patterns := [name for name, miss in missed.items() if miss == "pattern"]:
            message = f"A pattern cannot be enforced, so it grants nothing: {_listing(patterns)}."
            self.findings.warn(setting, message, patterns[0])
        if idle := [name for name, miss in missed.items() if miss != "pattern"]:
            hint = suggestion(unknown[0], _KNOWN) if len(idle) == 1 and idle == unknown else ""
            message = f"No such tool here, so nothing is granted for {_listing(idle)}.{hint}"
            self.findings.warn(setting, message, idle[0])

    def _deny(self, setting: Setting, names: list[str]) -> None:
        unknown = []
        for name in names:
            tools = _withheld(name, self.servers)
            if tools == "unknown":
                unknown.append(name)
            elif not isinstance(tools, str):
                self.denied |= tools
                if "(" in name.removesuffix("(*)"):
                    message = f"A pattern cannot be enforced, so {quoted(name)} denies all of it."
                    self.findings.warn(setting, message, name)
        # A slip in a denial would leave the agent with the very tool it was to lose.
        for index, name in enumerate(unknown[: MAX_PROBLEMS + 1]):
            slip = self.strict or index == MAX_PROBLEMS or _nearly_known(name)
            self.findings.add(setting, _unknown_tool(name), name, error=slip)


def _nearly_known(name: str) -> bool:
    words = re.findall(r"[\w-]+", name[:200].lower().rpartition("/")[2])
    return any(word == known or one_typo_apart(word, known) for word in words for known in _KNOWN)


def _unknown_tool(name: str) -> str:
    if toolset.is_mcp(name):
        return f"The tool {quoted(name)} is of no server under `mcpServers`."
    return f"Unknown tool {quoted(name)}.{suggestion(name, _KNOWN)}"


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ", ".join(map(quoted, islice(names, 12))) + more
