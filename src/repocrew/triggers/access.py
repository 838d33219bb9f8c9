"""Who may start an agent."""

from repocrew.agents.definition import AgentDefinition
from repocrew.triggers.events import Item
from repocrew.triggers.matching import WITHOUT_ITEM, Miss, Trigger

ROLES = ("none", "read", "triage", "write", "maintain", "admin")
# Anyone may fire these. For `labels`, `label_counts` checks who added the label.
OPEN_TO_ALL: set[Trigger] = {"pull_request", "issue_opened", "issue_closed", "labels"}


def at_least(role: str, lowest: str) -> bool:
    return ROLES.index(role) >= ROLES.index(lowest)


def is_writer(role: str) -> bool:
    return at_least(role, "write")


def label_counts(added_by: str, item: Item, role: str) -> bool:
    """Whether the person who added a label, and who has `role`, may add labels.

    GitHub checks that itself, except that an issue template adds labels in the author's name.
    """
    by_template = added_by.lower() == item.author.lower() and not item.is_pull
    return not by_template or added_by.endswith("[bot]") or at_least(role, "triage")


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
        return Miss(f"it works only on items labelled `{rule.label}` by someone who may label")
    # Without an item, it is a release or a build of the default branch, which bots often cause.
    is_open = trigger in OPEN_TO_ALL or (item is None and trigger in WITHOUT_ITEM)
    return None if is_open or is_writer(role) else Miss("it needs write access")
