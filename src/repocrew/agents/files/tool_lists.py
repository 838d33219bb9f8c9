"""Resolves and checks a file's lists of allowed and denied tools."""

from collections.abc import Collection
from dataclasses import dataclass, field

from repocrew.agents import toolset
from repocrew.agents.fields import MAX_NAMES
from repocrew.agents.files.header import MAX_PROBLEMS, ProblemCollector, Setting
from repocrew.agents.files.tool_names import (
    KNOWN,
    NoGrant,
    is_pattern,
    resolve_denial,
    resolve_grant,
)
from repocrew.agents.spelling import as_flag, as_list, quoted, split_list, suggestion
from repocrew.text.lists import short_list


@dataclass
class ToolLists:
    """Reads a file's `tools` and `disallowedTools`."""

    servers: Collection[str]
    strict: bool
    problems: ProblemCollector
    granted: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    # These are the names under `tools`, or None if the file has no such key.
    written: list[str] | None = None

    def read_grants(self, setting: Setting) -> None:
        if isinstance(setting.value, dict) and setting.value:
            self._read_switches(setting)
        else:
            self._grant(setting, self._names(setting))

    def read_denials(self, setting: Setting) -> None:
        self._deny(setting, self._names(setting))

    def _names(self, setting: Setting) -> list[str]:
        items = as_list(setting.value or [])
        if not all(isinstance(item, str) for item in items):
            self.problems.error(setting, f"{quoted(setting.key)} must be a list of tool names.")
            return []
        names = list(dict.fromkeys(name for item in items for name in split_list(item)))
        if len(names) > MAX_NAMES:
            self.problems.error(setting, f"{quoted(setting.key)} may list {MAX_NAMES:,} names.")
        return names[:MAX_NAMES]

    def _read_switches(self, setting: Setting) -> None:
        switches = {str(name): as_flag(value) for name, value in setting.value.items()}
        for name, flag in switches.items():
            if flag is None:
                self.problems.error(setting, f"{quoted(name)} must be true or false.", name)
        self._deny(setting, [name for name, flag in switches.items() if not flag])
        if allowed := [name for name, flag in switches.items() if flag]:
            self._grant(setting, allowed)

    def _grant(self, setting: Setting, names: list[str]) -> None:
        self.written = names
        missed: dict[str, NoGrant] = {}
        for name in names:
            if isinstance(tools := resolve_grant(name, self.servers), str):
                missed[name] = tools
            else:
                self.granted |= tools
        unknown = [name for name, miss in missed.items() if miss == "unknown"]
        if self.strict:
            for name in unknown[:MAX_PROBLEMS]:
                self.problems.error(setting, _unknown_tool(name), name)
                del missed[name]
        if patterns := [name for name, miss in missed.items() if miss == "pattern"]:
            message = f"A pattern cannot be enforced, so it grants nothing: {_listing(patterns)}."
            self.problems.warn(setting, message, patterns[0])
        if absent := [name for name, miss in missed.items() if miss != "pattern"]:
            hint = suggestion(unknown[0], KNOWN) if len(absent) == 1 and absent == unknown else ""
            message = f"No such tool here, so nothing is granted for {_listing(absent)}.{hint}"
            self.problems.warn(setting, message, absent[0])

    def _deny(self, setting: Setting, names: list[str]) -> None:
        unknown: dict[str, bool] = {}
        for name in names:
            tools = resolve_denial(name, self.servers)
            if tools in ("unknown", "typo"):
                unknown[name] = self.strict or tools == "typo"
            elif not isinstance(tools, str):
                self.denied |= tools
                if is_pattern(name):
                    message = f"A pattern cannot be enforced, so {quoted(name)} denies all of it."
                    self.problems.warn(setting, message, name)
            if len(unknown) > MAX_PROBLEMS:
                # We stop reading here, and the rest of the list may deny an important tool.
                unknown[name] = True
                break
        for name, fatal in unknown.items():
            self.problems.add(setting, _unknown_tool(name), name, error=fatal)


def _unknown_tool(name: str) -> str:
    if " " in name or "(" in name:
        return f"Unknown tool {quoted(name)}. Close each bracket, and put commas between names."
    if toolset.is_mcp(name):
        return f"The tool {quoted(name)} is of no server under `mcpServers`."
    return f"Unknown tool {quoted(name)}.{suggestion(name, KNOWN)}"


def _listing(names: list[str]) -> str:
    return short_list(map(quoted, names), limit=12)
