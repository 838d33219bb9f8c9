"""Holds DBOS's record of its workflows against our own tables."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from repocrew.store import jobs, tables
from repocrew.store.expiry import BATCH

# Spelt out, so that the planner sees that DBOS's partial indexes apply.
_TAKEN_UP = sa.text("status = 'PENDING'")
_UNFINISHED = sa.text("status IN ('ENQUEUED', 'PENDING')")


def workflow_table(db: sa.Connection) -> sa.TableClause:
    columns = (
        *("workflow_uuid", "status", "executor_id", "owner_xid"),
        *("started_at_epoch_ms", "completed_at"),
    )
    schema = None if db.dialect.name == "sqlite" else "dbos"
    return sa.table("workflow_status", *map(sa.column, columns), schema=schema)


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


def take_back_stranded(db: sa.Connection) -> int:
    """Frees the jobs whose workflow has ended without them, and says how many there were."""
    # In this order, a workflow that is enqueued meanwhile is not mistaken for one that has ended.
    holders = jobs.holders(db)
    return jobs.take_back(db, holders - _unfinished(db))


def finished(db: sa.Connection, before: datetime) -> list[str]:
    workflows = workflow_table(db)
    query = sa.select(workflows.c.workflow_uuid).where(
        workflows.c.completed_at < sa.literal(int(before.timestamp() * 1000), sa.BigInteger)
    )
    return list(db.scalars(query.limit(BATCH)))


def _unfinished(db: sa.Connection) -> set[str]:
    workflows = workflow_table(db)
    return set(db.scalars(sa.select(workflows.c.workflow_uuid).where(_UNFINISHED)))
