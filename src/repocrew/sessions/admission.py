"""Which queued sessions may start. The caller holds the repository's lock."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from repocrew.sessions.scheduler import Scheduler
from repocrew.store.linked_items import on_linked_items
from repocrew.store.models import LIVE
from repocrew.store.prepared import Prepared, Row, param
from repocrew.store.tables import sessions
from repocrew.triggers.matching import TAKING_OVER

_HERE = sessions.c.repository_id == param("repository")
_QUEUED = Prepared(
    sa.select(
        *sessions.c["id", "repository_id", "agent", "number", "trigger", "waits_for"],
        *sessions.c["repository_limit", "agent_limit"],
    )
    .where(sessions.c.state == "queued", _HERE)
    .order_by(sessions.c.id)
)
_RUNNING = Prepared(
    sa.select(sessions.c.agent, sa.func.count().label("sessions"))
    .where(sessions.c.state == "running", _HERE)
    .group_by(sessions.c.agent)
)
_NEXT_ROUND = Prepared(
    sessions.update()
    .where(sessions.c.id == param("session"))
    .values(round=sessions.c.round + 1, lease=sessions.c.lease + 1)
    .returning(sessions.c.round)
)


def admit(db: sa.Connection, scheduler: Scheduler, repository_id: int) -> None:
    if not (queued := _QUEUED.all(db, repository=repository_id)):
        return
    running: Counter[str] = Counter()
    # Running sessions are counted only if a limit applies, since there can be very many.
    if any(each.repository_limit or each.agent_limit for each in queued):
        running.update(dict(_RUNNING.all(db, repository=repository_id)))
    for each in queued:
        repository_is_full = 0 < each.repository_limit <= running.total()
        agent_is_full = 0 < each.agent_limit <= running[each.agent]
        if repository_is_full or agent_is_full or _must_wait(db, each):
            continue
        running[each.agent] += 1
        queue_round(db, scheduler, each.id, state="running", waits_for=None)


def queue_round(db: sa.Connection, scheduler: Scheduler, session_id: int, **values: Any) -> None:
    """Starts a new round. Raising the lease stops any earlier round from writing."""
    round_ = _NEXT_ROUND.one(db, session=session_id, **values).round
    scheduler.run_session(db, session_id, round_)


def _must_wait(db: sa.Connection, queued: Row) -> bool:
    """A session waits for its delegate, and for earlier sessions whose work it will take over."""
    if queued.waits_for:
        ahead = sa.and_(sessions.c.id == queued.waits_for, sessions.c.state.in_(LIVE))
    elif queued.trigger in TAKING_OVER and queued.number:
        ahead = sa.and_(
            on_linked_items(db, queued.repository_id, queued.agent, queued.number),
            sessions.c.id < queued.id,
            sessions.c.state != "completed",
        )
    else:
        return False
    return db.scalar(sa.select(sessions.c.id).where(ahead).limit(1)) is not None
