"""Work that is still to be done: deliveries to dispatch, and rounds of sessions to play."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from repocrew.store.database import now
from repocrew.store.prepared import Prepared, given
from repocrew.store.sessions import HAS_WORK
from repocrew.store.tables import jobs, sessions

# Not a join: Postgres plans for the empty table that it mostly sees, and would take seconds.
_FIRST = sa.func.min(jobs.c.id)
_READY = (
    sa.select(_FIRST)
    # A job without a lane is a group by itself.
    .group_by(jobs.c.lane, sa.case((jobs.c.lane.is_(None), jobs.c.id)))
    # On Postgres, a lower id can be committed after a higher one was handed out.
    .having(sa.func.count(jobs.c.workflow) == 0)
    # What has been begun is finished first.
    .order_by(sa.func.min(jobs.c.session_id).is_(None), _FIRST)
    .limit(given("most"))
)
_ROUND_GOES_ON = sa.exists().where(
    sessions.c.id == jobs.c.session_id, sessions.c.round == jobs.c.round, HAS_WORK
)
_ONE_THAT_WAITS = Prepared(sa.select(jobs.c.id).where(jobs.c.workflow.is_(None)).limit(1))
_ADD = Prepared(jobs.insert())
_HAND_OUT = Prepared(jobs.update().where(jobs.c.id.in_(_READY.correlate(None))))
_REMOVE = Prepared(jobs.delete().where(jobs.c.id == given("job"), ~_ROUND_GOES_ON))


class Job(NamedTuple):
    """Of a delivery, or else of a session's round. The other's fields are null."""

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


def any_waits(db: sa.Connection) -> bool:
    return _ONE_THAT_WAITS.first(db) is not None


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
