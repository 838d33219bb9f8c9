"""Tracks the live nodes on Postgres. It uses the database's clock, as nodes' clocks differ."""

from datetime import timedelta

import sqlalchemy as sa

from repocrew.store.database import upsert
from repocrew.store.tables import nodes

_NOW = sa.func.timezone("UTC", sa.func.clock_timestamp(), type_=sa.DateTime)


def record_heartbeat(db: sa.Connection, node_id: str) -> None:
    insert = upsert(db, nodes).values(id=node_id, seen_at=_NOW)
    db.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": _NOW}))


def remove_stale(db: sa.Connection, seconds: float) -> None:
    silent = sa.select(nodes.c.id).where(nodes.c.seen_at < _NOW - timedelta(seconds=seconds))
    # Skip locked rows: a node that froze during its heartbeat must not block ours.
    db.execute(nodes.delete().where(nodes.c.id.in_(silent.with_for_update(skip_locked=True))))


def remove(db: sa.Connection, node_id: str) -> None:
    db.execute(nodes.delete().where(nodes.c.id == node_id))


def ids(db: sa.Connection) -> set[str]:
    return set(db.scalars(sa.select(nodes.c.id)))


def count(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.count()).select_from(nodes)) or 0
