"""Keeps closing, reopening and retargeting from starting an agent again and again."""

from collections.abc import Sequence

from repocrew.agents.definition import AgentDefinition
from repocrew.store.models import Origin, Session
from repocrew.triggers.events import Pull

# An item's author can do each of these as often as they like.
REPEATABLE = {"closed", "reopened", "retargeted"}


def repeat_objection(
    agent: AgentDefinition, origin: Origin, history: Sequence[Session]
) -> str | None:
    """`history` holds the agent's sessions on this item."""
    event = origin.event
    if event.kind not in REPEATABLE:
        return None
    # The agent did not ask for this action, which starts it only to make up for a missed review.
    is_catching_up = event.pull is not None and event.action not in agent.triggers.pull_request
    for each in history:
        if _diff_of(each.progress.pull or each.origin.event.pull) != _diff_of(event.pull):
            continue
        if each.origin.event.action == event.action:
            what = "this diff" if event.pull else "this issue"
            return f"session {each.id} was started when {what} was {event.action} before"
        if is_catching_up and _has_reviewed(each):
            return f"session {each.id} is its review of this diff"
    return None


def _diff_of(pull: Pull | None) -> tuple[str, str] | None:
    return (pull.base_ref, pull.head_sha) if pull else None


def _has_reviewed(session: Session) -> bool:
    is_review = session.origin.trigger in {"pull_request", "review_requested"}
    went_through = session.is_live or session.conclusion == "success"
    is_of_the_diff = is_review and session.origin.event.kind != "closed"
    return session.progress.reviewed or (is_of_the_diff and went_through)
