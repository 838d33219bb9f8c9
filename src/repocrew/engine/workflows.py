"""Holds DBOS's record of its workflows against our own tables."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from repocrew.engine.queues import delivery_workflow, session_workflow, workflow_table
from repocrew.store import tables
from repocrew.store.expiry import BATCH

# Spelt out, so that the planner sees that DBOS's partial indexes apply.
_TAKEN_UP = sa.text("status = 'PENDING'")
_UNFINISHED = sa.text("status IN ('ENQUEUED', 'PENDING')")


def departed_nodes(db: sa.Connection, node_id: str) -> list[str]:
    """Those, other than this one, that hold work and are not listed as alive."""
    workflows = workflow_table(db)
    holder = workflows.c.executor_id
    query = sa.select(holder).distinct().where(_TAKEN_UP, holder != node_id)
    return list(db.scalars(query.where(holder.not_in(sa.select(tables.nodes.c.id)))))


def taken_up_by(db: sa.Connection, node_id: str) -> set[str]:
    workflows = workflow_table(db)
    query = sa.select(workflows.c.workflow_uuid)
    return set(db.scalars(query.where(_TAKEN_UP, workflows.c.executor_id == node_id)))


def put_back(db: sa.Connection, node_id: str, names: Collection[str]) -> None:
    """As DBOS does with all of a dead node's workflows. Each keeps its place in its queue."""
    workflows = workflow_table(db)
    held = workflows.update().where(
        _TAKEN_UP, workflows.c.executor_id == node_id, workflows.c.workflow_uuid.in_(names)
    )
    db.execute(held.values(status="ENQUEUED", owner_xid=None, started_at_epoch_ms=None))


def stranded_sessions(db: sa.Connection) -> list[tuple[int, int]]:
    """The id and round of those that had work to do, and have no workflow to do it."""
    sessions = tables.sessions
    query = sa.select(sessions.c.id, sessions.c.round).where(
        sessions.c.state.in_(("running", "completed")), sessions.c.reported == sa.false()
    )
    busy = [(row.id, row.round) for row in db.execute(query)]
    in_hand = _unfinished(db)
    return [each for each in busy if session_workflow(*each) not in in_hand]


def stranded_deliveries(db: sa.Connection) -> list[str]:
    deliveries = tables.deliveries
    waiting = list(db.scalars(sa.select(deliveries.c.id).where(deliveries.c.outcome.is_(None))))
    in_hand = {name.partition("/")[0] for name in _unfinished(db)}
    return [each for each in waiting if delivery_workflow(each) not in in_hand]


def finished(db: sa.Connection, before: datetime) -> list[str]:
    workflows = workflow_table(db)
    query = sa.select(workflows.c.workflow_uuid).where(
        workflows.c.completed_at < sa.literal(int(before.timestamp() * 1000), sa.BigInteger)
    )
    return list(db.scalars(query.limit(BATCH)))


def _unfinished(db: sa.Connection) -> set[str]:
    workflows = workflow_table(db)
    return set(db.scalars(sa.select(workflows.c.workflow_uuid).where(_UNFINISHED)))
