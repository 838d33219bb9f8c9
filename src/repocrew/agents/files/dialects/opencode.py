"""opencode's `permission` rules and `tools` switches, as tools that are granted, asked or denied.

We cannot limit a tool to some commands or paths, so a tool gets the strictest action that any of
its patterns has.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from repocrew.agents import toolset
from repocrew.agents.fields import MAX_NAMES
from repocrew.agents.files.header import ProblemCollector, Setting
from repocrew.agents.files.tool_names import resolve_denial
from repocrew.agents.spelling import as_flag, one_typo_apart, quoted

# These go from the loosest to the strictest.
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
# The names in earlier and later versions of opencode.
_OTHER_NAMES = {
    **dict.fromkeys(("write", "patch", "apply_patch", "multiedit"), "edit"),
    "shell": "bash",
    "subagent": "task",
}
OPENCODE_TOOLS = frozenset({*_TOOLS, *_OTHER_NAMES})
# opencode has no name for these, so only `*` applies to them. Replying is never restricted.
_UNNAMED = toolset.ALL_TOOLS.difference(*_TOOLS.values(), toolset.REPLYING, toolset.READING)
_UNNAMED -= toolset.BRANCH_CHANGING


class _Rule(NamedTuple):
    setting: Setting
    # A tool's name, or a wildcard.
    key: str
    # The action for each pattern of commands or paths.
    patterns: dict[str, Any]


@dataclass
class Permissions:
    problems: ProblemCollector
    # The names of the agent's MCP servers.
    servers: Collection[str]
    # The tools that a rule names and does not deny.
    granted: set[str] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)

    def read(self, settings: Iterable[Setting], project: Iterable[Setting] = ()) -> None:
        """The `project`'s rules only restrict, and apply where the agent has no rule itself."""
        rules, inherited = self._rules(settings), self._rules(project)
        for name, tools in _TOOLS.items():
            action = self._action_for(name, rules, inherited)
            if action != "deny" and any(rule.key == name for rule in rules):
                self.granted |= tools
            if name == "edit" and action in ("ask", "deny"):
                # An edit has no effect until it is committed, so it is the commit that waits.
                tools = toolset.COMMITTING if action == "ask" else toolset.BRANCH_CHANGING
            self._restrict(tools, action)
        self._restrict(_UNNAMED, self._action_for("*", rules, inherited))
        for server in self.servers:
            prefix, tools = f"{server.lower()}_", frozenset({f"mcp__{server}"})
            self._restrict(tools, self._action_for(f"{prefix}*", rules, inherited))
            for rule in (*inherited, *rules):
                if rule.key.startswith(prefix) and rule.key != f"{prefix}*":
                    self._restrict(tools, self._action_of(rule, None))
        for rule in inherited:
            self._read_other_name(rule, may_grant=False)
        for rule in rules:
            self._read_other_name(rule, may_grant=True)

    def _read_other_name(self, rule: _Rule, *, may_grant: bool) -> None:
        """Applies a rule that uses our name for a tool, or another dialect's."""
        if rule.key in (*_TOOLS, "*"):
            return
        if isinstance(tools := resolve_denial(rule.key, self.servers), frozenset):
            self._restrict(tools, action := self._action_of(rule, None))
            if may_grant and action != "deny":
                self.granted |= {rule.key} & toolset.ALL_TOOLS

    def _restrict(self, tools: Iterable[str], action: str | None) -> None:
        if action in ("ask", "deny"):
            (self.asked if action == "ask" else self.denied).update(tools)

    def _rules(self, settings: Iterable[Setting]) -> list[_Rule]:
        rules = []
        for setting in settings:
            entries = _entries(setting.value)
            if len(entries) > MAX_NAMES:
                self.problems.error(setting, f"{setting.key} may have {MAX_NAMES:,} rules.")
            for key, value in entries[:MAX_NAMES]:
                name = _OTHER_NAMES.get(key.lower(), key.lower())
                patterns = value if isinstance(value, dict) else {"*": value}
                rules.append(_Rule(setting, name, patterns))
                meant = [each for each in sorted(OPENCODE_TOOLS) if one_typo_apart(name, each)]
                restricts = any(_action(each) != "allow" for each in patterns.values())
                if meant and restricts and name not in OPENCODE_TOOLS:
                    message = f"Unknown tool {quoted(key)}. Did you mean {meant[0]!r}?"
                    self.problems.error(setting, message, key)
        return rules

    def _action_for(
        self, name: str, rules: Iterable[_Rule], inherited: Iterable[_Rule] = ()
    ) -> str | None:
        """A tool's own rule replaces the wildcards before it. After that, the stricter wins."""
        matching = [rule for rule in rules if rule.key == name or fnmatchcase(name, rule.key[:100])]
        action, is_named = None, False
        if inherited and not any("*" in rule.patterns for rule in matching):
            action = self._action_for(name, inherited)
            action = None if action == "allow" else action
        for rule in matching:
            given = self._action_of(rule, action)
            action = _strictest([action or given, given]) if is_named else given
            is_named = is_named or rule.key == name
        return action

    def _action_of(self, rule: _Rule, earlier: str | None) -> str:
        setting, key, patterns = rule
        actions = {pattern: _action(each) for pattern, each in patterns.items()}
        if None in actions.values():
            self.problems.error(setting, f"{setting.key}: use allow, ask or deny.", key)
            return "deny"
        stated = list(filter(None, actions.values()))
        if "*" not in actions:
            # A rule that only allows some patterns is meant to deny all others.
            stated.append(earlier or ("deny" if set(stated) <= {"allow"} else "allow"))
        action = _strictest(stated)
        if len(set(stated)) > 1:
            effect = "is not granted" if action == "deny" else "always waits for approval"
            message = f"A pattern cannot be enforced, so {quoted(key)} {effect}."
            self.problems.warn(setting, message, key)
        return action


def is_rule_list(value: Any) -> bool:
    """Whether the value has the form of opencode 2: a list of `action`, `resource` and `effect`."""
    return isinstance(value, list) and all(
        isinstance(each, dict) and isinstance(each.get("action"), str) for each in value
    )


def _entries(value: Any) -> list[tuple[str, Any]]:
    if is_rule_list(value):
        return [
            (each["action"], {str(each.get("resource", "*")): each.get("effect")}) for each in value
        ]
    return list(value.items()) if isinstance(value, dict) else [("*", value)]


def _action(value: Any) -> str | None:
    if (flag := as_flag(value)) is not None:
        return "allow" if flag else "deny"
    return value.lower() if isinstance(value, str) and value.lower() in ACTIONS else None


def _strictest(actions: Iterable[str]) -> str:
    return max(actions, key=ACTIONS.index)
