"""Who may start an agent."""

from repocrew.agents.definition import AgentDefinition
from repocrew.triggers.events import Item
from repocrew.triggers.matching import Miss, Trigger

ROLES = ("none", "read", "triage", "write", "maintain", "admin")
# Only someone who may label can fire `labels`, so GitHub has done that check.
OPEN_TO_ALL: set[Trigger] = {"pull_request", "issue_opened", "labels"}


def at_least(role: str, lowest: str) -> bool:
    return ROLES.index(role) >= ROLES.index(lowest)


def is_writer(role: str) -> bool:
    return at_least(role, "write")


def access_objection(
    agent: AgentDefinition, trigger: Trigger, role: str, item: Item | None
) -> Miss | None:
    rule = agent.trigger
    if rule and rule.on == "off":
        return Miss("its `trigger` is off")
    if rule and rule.on == "everyone":
        return None
    if rule and rule.min:
        return None if at_least(role, rule.min) else Miss(f"it needs the {rule.min} role")
    if rule and rule.label and not (item and item.has_label(rule.label)):
        return Miss(f"it works only on items labelled `{rule.label}`")
    return None if trigger in OPEN_TO_ALL or is_writer(role) else Miss("it needs write access")
