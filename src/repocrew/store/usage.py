"""Running totals by day, repository and agent, so that no limit or chart has to scan sessions."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from repocrew.store.database import now, upsert
from repocrew.store.scopes import repositories_in, repositories_in_any
from repocrew.store.tables import usage


class Spent(NamedTuple):
    sessions: int
    tokens: int
    cost_cents: float


def add(db: sa.Connection, repository_id: int, agent: str, spent: Spent) -> None:
    insert = upsert(db, usage)
    sums = {name: usage.c[name] + insert.excluded[name] for name in Spent._fields}
    db.execute(
        insert.on_conflict_do_update(index_elements=["day", "repository_id", "agent"], set_=sums),
        {"day": now().date(), "repository_id": repository_id, "agent": agent, **spent._asdict()},
    )


def today(db: sa.Connection, scope: str) -> Spent:
    sums = [sa.func.coalesce(sa.func.sum(usage.c[name]), 0) for name in Spent._fields]
    query = sa.select(*sums).where(
        usage.c.day == now().date(), repositories_in(scope, usage.c.repository_id)
    )
    count, tokens, cents = db.execute(query).one()
    return Spent(int(count), int(tokens), float(cents))


def totals(
    db: sa.Connection,
    scopes: Sequence[str],
    since: date,
    by: Literal["day", "agent", "repository_id"],
) -> dict[Any, Spent]:
    query = (
        sa.select(usage.c[by], *(sa.func.sum(usage.c[name]) for name in Spent._fields))
        .where(usage.c.day >= since, repositories_in_any(scopes, usage.c.repository_id))
        .group_by(usage.c[by])
    )
    return {
        key: Spent(int(count), int(tokens), float(cents))
        for key, count, tokens, cents in db.execute(query)
    }
