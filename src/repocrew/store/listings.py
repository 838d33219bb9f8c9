"""Paginated queries for the API and the dashboard."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import sqlalchemy as sa

from repocrew.store import sessions as session_queries
from repocrew.store.models import LIVE, Session
from repocrew.store.paging import Id, Paging, Row, Time, page
from repocrew.store.scopes import repositories_in_any
from repocrew.store.tables import deliveries, memories, repositories, sessions


def _matching(table: sa.Table, wanted: Mapping[str, Any]) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == value for name, value in wanted.items() if value is not None]


def _in_scopes(scopes: Sequence[str], table: sa.Table) -> sa.ColumnElement[bool]:
    # Adding 0 stops the database from using the repository's index, and then sorting all rows.
    return repositories_in_any(scopes, table.c.repository_id + 0)


def _with_repository(table: sa.Table, *columns: str) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*table.c[columns], repositories.c.full_name.label("repository")).outerjoin(
        repositories, repositories.c.id == table.c.repository_id
    )


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def sessions_in(
    db: sa.Connection,
    /,
    scopes: Sequence[str],
    paging: Paging,
    since: date | None = None,
    until: date | None = None,
    **wanted: Any,
) -> tuple[list[Session], str | None]:
    """List sessions, newest first. The ids are selected first, which reads only indexes."""
    query = sa.select(sessions.c.id).where(_in_scopes(scopes, sessions))
    if since:
        query = query.where(sessions.c.created_at >= _midnight(since))
    if until:
        query = query.where(sessions.c.created_at < _midnight(until) + timedelta(days=1))
    if wanted.get("state") == "completed":
        # Nearly all sessions are completed, so avoid the index on the state.
        query, wanted = query.where(sessions.c.state.not_in(LIVE)), wanted | {"state": None}
    query = query.where(*_matching(sessions, wanted))
    rows, cursor = page(db, query, {sessions.c.id: Id}, paging)
    return session_queries.where(db, sessions.c.id.in_([row.id for row in rows]))[::-1], cursor


def deliveries_in(
    db: sa.Connection, /, scopes: Sequence[str], paging: Paging, **wanted: Any
) -> tuple[list[Row], str | None]:
    columns = "id", "name", "action", "number", "actor", "outcome", "received_at", "content"
    within = _in_scopes(scopes, deliveries)
    if len(scopes) == 1 and scopes[0].startswith("repo:"):
        # For a single repository, its index is already in the list's order.
        within = repositories_in_any(scopes, deliveries.c.repository_id)
    query = _with_repository(deliveries, *columns).where(within, *_matching(deliveries, wanted))
    return page(db, query, {deliveries.c.received_at: Time, deliveries.c.id: str}, paging)


def memories_in(
    db: sa.Connection, /, scopes: Sequence[str], paging: Paging, **wanted: Any
) -> tuple[list[Row], str | None]:
    columns = memories.c.keys()
    within = repositories_in_any(scopes, memories.c.repository_id)
    query = _with_repository(memories, *columns).where(within, *_matching(memories, wanted))
    return page(db, query, {memories.c.created_at: Time, memories.c.id: str}, paging)
