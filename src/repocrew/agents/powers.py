"""The powers that agents gain and lose by a change to their files."""

from collections.abc import Iterable
from dataclasses import dataclass

from repocrew.agents.cron import runs_a_day
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import AgentFile
from repocrew.agents.hooks import Hook
from repocrew.agents.trigger_options import FILTERS


@dataclass(frozen=True)
class PowerChange:
    """One row of the table: what an agent gains and loses of one kind of power."""

    handle: str
    power: str
    gained: tuple[str, ...]
    lost: tuple[str, ...]


def power_changes(before: Iterable[AgentFile], after: Iterable[AgentFile]) -> list[PowerChange]:
    """An agent that is absent, disabled or broken has no powers."""
    old, new = _powers_by_handle(before), _powers_by_handle(after)
    changes = []
    for handle in sorted(old.keys() | new.keys()):
        had, has = old.get(handle, {}), new.get(handle, {})
        for power in had | has:
            was, now = had.get(power, set()), has.get(power, set())
            if was != now:
                gained, lost = tuple(sorted(now - was)), tuple(sorted(was - now))
                changes.append(PowerChange(handle, power, gained, lost))
    return changes


def _powers_by_handle(files: Iterable[AgentFile]) -> dict[str, dict[str, set[str]]]:
    return {
        file.handle: _powers(file.definition)
        for file in files
        if file.definition.enabled and not file.errors
    }


def _powers(agent: AgentDefinition) -> dict[str, set[str]]:
    return {
        "tools": _tools(agent),
        "MCP tools withheld": set(agent.withheld_mcp_tools),
        "triggers": _triggers(agent),
        "schedule": _schedule(agent),
        "who may trigger": _callers(agent),
        "approval": {agent.approval, *(f"before {tool}" for tool in agent.ask_tools)},
        "secrets": set(agent.secrets),
        "egress": set(agent.egress),
        "labels for outsiders": set(agent.allowed_labels),
        "programs": _programs(agent),
    }


def _tools(agent: AgentDefinition) -> set[str]:
    limited = "submit_review" if agent.comment_only_reviews else None
    return {f"{tool} (comments only)" if tool == limited else tool for tool in agent.tool_names}


def _triggers(agent: AgentDefinition) -> set[str]:
    events = set(agent.triggers.events) - (set() if agent.user_invocable else {"mention"})
    events -= {f"schedule:{line}" for line in agent.triggers.schedule}
    if failures := agent.triggers.failures:
        events |= {f"workflows:{name}" for name in failures.workflows}
    for name in FILTERS:
        value = getattr(agent.triggers, name)
        events |= {name} if value is True else {f"{name}:{entry}" for entry in value or ()}
    return events


def _schedule(agent: AgentDefinition) -> set[str]:
    zone = f" {agent.triggers.timezone}" if agent.triggers.timezone else ""
    return {f"{line}{zone} ({_how_often(runs_a_day(line))})" for line in agent.triggers.schedule}


def _how_often(runs: float) -> str:
    return "1 run a day" if runs == 1 else f"{round(runs, 2 if runs > 0.01 else 3):g} runs a day"


def _callers(agent: AgentDefinition) -> set[str]:
    access = agent.trigger
    rule = ":".join(filter(None, (access.on, access.min, access.label))) if access else "default"
    return {rule, *(f"by hand:{caller}" for caller in agent.allowed_callers)}


def _programs(agent: AgentDefinition) -> set[str]:
    servers = {
        f"server {name}: {server.url or ' '.join((server.command, *server.args))}"
        for name, server in agent.granted_servers.items()
    }
    hooks = {_hook_line(event, hook) for event in agent.hooks for hook in agent.hooks_for(event)}
    return servers | hooks


def _hook_line(event: str, hook: Hook) -> str:
    program = " ".join((hook.command, *(hook.args or ()))) or "prompt"
    condition = f" if {hook.condition}" if hook.condition else ""
    return f"{event} hook: {program}{condition}"
