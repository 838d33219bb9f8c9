"""Says what a live session waits for."""

import sqlalchemy as sa

from repocrew.catalog.policies import policy_of
from repocrew.settings import Policy
from repocrew.store import linked_items, sessions
from repocrew.store.models import Session
from repocrew.triggers.matching import TAKING_OVER


def waiting_for(db: sa.Connection, environment: Policy, session: Session) -> str | None:
    """Returns None where the state says enough: the session runs, awaits approval or has ended."""
    match session.state:
        case "running":
            return session.progress.waiting_for or None
        case "waiting_approval" if not policy_of(db, environment, session.repository).enabled:
            return "It waits for approval, which nobody can give while repocrew is paused here."
        case "queued":
            return _ahead_of(db, session)
    return None


def _ahead_of(db: sa.Connection, session: Session) -> str:
    """Follows the rules of `sessions.admission`."""
    delegate_id, repository_limit, running = sessions.queue_state(db, session)
    if delegate_id and (delegate := sessions.find(db, delegate_id)) and delegate.is_live:
        return f"It waits for {_named(delegate)}."
    if session.origin.trigger in TAKING_OVER and session.number:
        on_item = linked_items.sessions_on(db, session.repository.id, session.agent, session.number)
        if earlier := next((s for s in on_item if s.is_live and s.id < session.id), None):
            return f"It waits for {_named(earlier)}. An agent does one thing at a time on an item."
    if 0 < (limit := session.definition.concurrency) <= running[session.agent]:
        return f"It waits for a free slot: the `concurrency` of `{session.agent}` is {limit}."
    if 0 < repository_limit <= running.total():
        return f"It waits for a free slot: `max_concurrent_sessions` is {repository_limit}."
    return "It is about to start."


def _named(other: Session) -> str:
    approval = ", which waits for approval" if other.state == "waiting_approval" else ""
    return f"session {other.id} of `{other.agent}`{approval}"
