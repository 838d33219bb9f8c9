"""Work that is still to be done: deliveries to dispatch, and rounds of sessions to play."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from repocrew.store.database import now
from repocrew.store.prepared import Prepared, given
from repocrew.store.sessions import HAS_WORK
from repocrew.store.tables import jobs, sessions

_other = jobs.alias()
_WAITS_ITS_TURN = sa.exists().where(
    _other.c.lane == jobs.c.lane,
    # On Postgres, a lower id can be committed after a higher one was handed out.
    sa.or_(_other.c.id < jobs.c.id, _other.c.workflow.is_not(None)),
)
_READY = (
    sa.select(jobs.c.id)
    .where(jobs.c.workflow.is_(None), ~_WAITS_ITS_TURN)
    # What has been begun is finished first.
    .order_by(jobs.c.session_id.is_(None), jobs.c.id)
    .limit(given("most"))
)
_ROUND_GOES_ON = sa.exists().where(
    sessions.c.id == jobs.c.session_id, sessions.c.round == jobs.c.round, HAS_WORK
)
_ADD = Prepared(jobs.insert())
_HAND_OUT = Prepared(jobs.update().where(jobs.c.id.in_(_READY.correlate(None))))
_REMOVE = Prepared(jobs.delete().where(jobs.c.id == given("job"), ~_ROUND_GOES_ON))


class Job(NamedTuple):
    """Of a delivery, or else of a session's round."""

    id: int
    queued_at: datetime
    delivery_id: str | None
    session_id: int
    round: int


_HELD_BY = Prepared(
    sa.select(*jobs.c[Job._fields]).where(jobs.c.workflow == given("holder")).order_by(jobs.c.id)
)


def add(db: sa.Connection, **subject: object) -> None:
    _ADD.run(db, queued_at=now(), **subject)


def hand_out(db: sa.Connection, workflow: str, most: int) -> int:
    """Gives a workflow the oldest jobs that may start, and says how many there were."""
    if db.dialect.name == "postgresql":
        # Two nodes could each find a different job at the head of one lane.
        db.execute(sa.text("SELECT pg_advisory_xact_lock(hashtext('repocrew jobs'))"))
    return _HAND_OUT.run(db, workflow=workflow, most=most)


def held_by(db: sa.Connection, workflow: str) -> list[Job]:
    return [Job(*row) for row in _HELD_BY.all(db, holder=workflow)]


def holders(db: sa.Connection) -> set[str]:
    return set(db.scalars(sa.select(jobs.c.workflow).where(jobs.c.workflow.is_not(None))))


def take_back(db: sa.Connection, workflows: Collection[str]) -> int:
    held = jobs.update().where(jobs.c.workflow.in_(workflows))
    return db.execute(held.values(workflow=None)).rowcount


def remove(db: sa.Connection, job_id: int) -> None:
    """A round that is not over keeps its job: its player was only stopped, or superseded."""
    _REMOVE.run(db, job=job_id)
