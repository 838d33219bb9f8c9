"""Deletes expired data in batches. A function returns True while more may be left."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from repocrew.store import repositories
from repocrew.store.scopes import repositories_in
from repocrew.store.tables import (
    approvals,
    decisions,
    deliveries,
    edits,
    reason_sets,
    scope_settings,
    sessions,
    steps,
    writes,
)

BATCH = 200


def scopes_with(db: sa.Connection, setting: str) -> list[str]:
    return [row.scope for row in db.execute(scope_settings.select()) if setting in row.wishes]


def _ended(before: datetime) -> sa.ColumnElement[bool]:
    other = sessions.alias("other")
    live_relatives = [
        sa.exists().where(related, other.c.state != "completed")
        for related in (other.c.parent_id == sessions.c.id, other.c.id == sessions.c.parent_id)
    ]
    return sa.and_(
        sessions.c.created_at < before,
        sessions.c.ended_at < before,
        sessions.c.reported,
        *map(sa.not_, live_relatives),
    )


def repositories_with_sessions(db: sa.Connection, scope: str, before: datetime) -> list[int]:
    query = sa.select(sessions.c.repository_id).distinct()
    return list(
        db.scalars(query.where(_ended(before), repositories_in(scope, sessions.c.repository_id)))
    )


def remove_sessions(
    db: sa.Connection, repository_id: int, before: datetime, open_pulls: Collection[int]
) -> bool:
    """Delete ended sessions. One that an open pull request needs loses only its transcript."""
    repositories.lock(db, repository_id)
    needed = sa.or_(
        *(sa.func.coalesce(on, 0).in_(open_pulls) for on in sessions.c["number", "opened_pull"])
    )
    has_steps = sa.exists().where(steps.c.session_id == sessions.c.id)
    query = sa.select(sessions.c.id).where(
        sessions.c.repository_id == repository_id, _ended(before), sa.or_(~needed, has_steps)
    )
    ids = list(db.scalars(query.limit(BATCH)))
    for table in (steps, edits, approvals):
        db.execute(table.delete().where(table.c.session_id.in_(ids)))
    db.execute(sessions.delete().where(sessions.c.id.in_(ids), ~needed))
    return len(ids) == BATCH


def remove_sessionless_writes(db: sa.Connection, scope: str, before: datetime) -> bool:
    """Delete old writes that belong to no session. The others are deleted with their session."""
    keys = _batch(
        db,
        writes.c.key,
        writes.c.session_id.is_(None),
        # An agent finds its report issue by this write, however seldom it runs.
        writes.c.kind != "report",
        writes.c.created_at < before,
        repositories_in(scope, writes.c.repository_id),
    )
    db.execute(writes.delete().where(writes.c.key.in_(keys)))
    return len(keys) == BATCH


def _dispatched(scope: str, before: datetime) -> sa.ColumnElement[bool]:
    is_deferred = sa.exists().where(
        decisions.c.delivery_id == deliveries.c.id, decisions.c.put_off_by.is_not(None)
    )
    return sa.and_(
        deliveries.c.received_at < before,
        deliveries.c.outcome.is_not(None),
        ~is_deferred,
        repositories_in(scope, deliveries.c.repository_id),
    )


def remove_deliveries(db: sa.Connection, scope: str, before: datetime) -> bool:
    ids = _batch(db, deliveries.c.id, _dispatched(scope, before))
    db.execute(deliveries.delete().where(deliveries.c.id.in_(ids)))
    return len(ids) == BATCH


def empty_deliveries(db: sa.Connection, scope: str, before: datetime) -> bool:
    """Erase old deliveries' contents, but keep their ids to recognise a redelivery."""
    ids = _batch(db, deliveries.c.id, _dispatched(scope, before), deliveries.c.content.is_not(None))
    db.execute(decisions.delete().where(decisions.c.delivery_id.in_(ids)))
    blank = {"content": None, "actor": "", "number": None, "reason_set": None}
    db.execute(deliveries.update().where(deliveries.c.id.in_(ids)).values(blank))
    return len(ids) == BATCH


def remove_unused_reasons(db: sa.Connection, before: datetime) -> None:
    """Only old sets are removed, because a delivery may be about to link to a recent one."""
    used = sa.select(deliveries.c.reason_set).where(deliveries.c.reason_set.is_not(None))
    unused = reason_sets.c.used_at < before, reason_sets.c.digest.not_in(used)
    db.execute(reason_sets.delete().where(*unused))


def unanswered_approvals(db: sa.Connection, before: datetime) -> Sequence[int]:
    """Return the ids of sessions whose pending approval was requested before `before`."""
    pending = approvals.c.state == "pending"
    return _batch(db, approvals.c.session_id, pending, approvals.c.requested_at < before)


def _batch(db: sa.Connection, key: sa.Column[Any], *where: sa.ColumnElement[bool]) -> list[Any]:
    return list(db.scalars(sa.select(key).where(*where).limit(BATCH)))
