"""opencode's `permission` rules and `tools` switches, as tools that are granted, asked or denied.

We cannot limit a tool to some commands or paths, so a tool gets the strictest action that any of
its patterns has.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from repocrew.agents import toolset
from repocrew.agents.files.header import Findings, Setting
from repocrew.agents.spelling import as_flag, one_typo_apart, quoted

# From the loosest to the strictest.
ACTIONS = ("allow", "ask", "deny")

_EDITING = toolset.EDITING | {"commit", "open_pull_request"}
_TOOLS: dict[str, frozenset[str]] = {
    "read": toolset.ALIASES["read"] - {"list_files"},
    "grep": frozenset({"search_code"}),
    "glob": frozenset({"list_files"}),
    "list": frozenset({"list_files"}),
    "edit": _EDITING,
    "bash": frozenset({"run_command"}),
    "task": frozenset({"delegate"}),
    "webfetch": frozenset({"fetch_url"}),
    "skill": frozenset({"load_skill"}),
}
_OLD_NAMES = dict.fromkeys(("write", "patch", "apply_patch", "multiedit"), "edit")
OPENCODE_TOOLS = frozenset({*_TOOLS, *_OLD_NAMES})
# opencode has no name for these, so only `*` speaks of them. The reply is always possible.
_UNNAMED = toolset.ALL_TOOLS.difference(*_TOOLS.values(), toolset.REPLYING, toolset.READING)
_UNNAMED -= toolset.BRANCH_CHANGING


@dataclass
class Permissions:
    findings: Findings
    # The names of the agent's MCP servers.
    servers: Collection[str]
    # The tools that a rule names and does not deny.
    granted: set[str] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)

    def read(self, settings: Iterable[Setting]) -> None:
        rules = [(each, *rule) for each in settings for rule in self._rules(each)]
        for name, tools in _TOOLS.items():
            action = self._action_for(name, rules)
            if action != "deny" and any(key == name for _, key, _ in rules):
                self.granted |= tools
            if name == "edit" and action in ("ask", "deny"):
                # An edit has no effect until it is committed, so it is the commit that waits.
                tools = toolset.COMMITTING if action == "ask" else toolset.BRANCH_CHANGING
            self._restrict(tools, action)
        self._restrict(_UNNAMED, self._action_for("*", rules))
        for server in self.servers:
            own = [
                (s, "*", value) for s, key, value in rules if key.startswith(f"{server.lower()}_")
            ]
            for each in (rules, *([rule] for rule in own)):
                self._restrict({f"mcp__{server}"}, self._action_for(f"{server.lower()}_*", each))

    def _restrict(self, tools: Iterable[str], action: str | None) -> None:
        if action in ("ask", "deny"):
            (self.asked if action == "ask" else self.denied).update(tools)

    def _rules(self, setting: Setting) -> list[tuple[str, Any]]:
        written = setting.value if isinstance(setting.value, dict) else {"*": setting.value}
        rules = []
        for key, value in written.items():
            name = _OLD_NAMES.get(key.lower(), key.lower())
            meant = next(
                (each for each in sorted(OPENCODE_TOOLS) if one_typo_apart(name, each)), None
            )
            if meant and name not in OPENCODE_TOOLS and value not in ("allow", "true"):
                message = f"Unknown tool {quoted(key)}. Did you mean {meant!r}?"
                self.findings.error(setting, message, key)
            if name in toolset.ALL_TOOLS:
                self._restrict({name}, action := self._action_of(setting, key, value, None))
                self.granted |= {name} if action != "deny" else set()
            rules.append((name, value))
        return rules

    def _action_for(self, name: str, rules: Iterable[tuple[Setting, str, Any]]) -> str | None:
        """A tool's own rule replaces the wildcards before it. After that, the stricter wins."""
        action, is_named = None, False
        for setting, key, value in rules:
            if key == name or fnmatchcase(name, key[:100]):
                given = self._action_of(setting, key, value, action)
                action = _strictest([action or given, given]) if is_named else given
                is_named = is_named or key == name
        return action

    def _action_of(self, setting: Setting, key: str, value: Any, earlier: str | None) -> str:
        patterns = value if isinstance(value, dict) else {"*": value}
        actions = {pattern: _action(each) for pattern, each in patterns.items()}
        if None in actions.values():
            self.findings.error(setting, f"{setting.key}: use allow, ask or deny.", key)
            return "deny"
        stated = list(filter(None, actions.values()))
        if "*" not in actions:
            # A list of allowed patterns, with no word on the rest, is meant to allow only those.
            stated.append(earlier or ("deny" if set(stated) <= {"allow"} else "allow"))
        action = _strictest(stated)
        if len(set(stated)) > 1:
            effect = "is not granted" if action == "deny" else "always waits for approval"
            message = f"A pattern cannot be enforced, so {quoted(key)} {effect}."
            self.findings.warn(setting, message, key)
        return action


def _action(value: Any) -> str | None:
    if (flag := as_flag(value)) is not None:
        return "allow" if flag else "deny"
    return value.lower() if isinstance(value, str) and value.lower() in ACTIONS else None


def _strictest(actions: Iterable[str]) -> str:
    return max(actions, key=ACTIONS.index)
