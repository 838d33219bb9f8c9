"""Running totals by day, repository and agent, so that no limit or chart has to scan sessions."""

from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from repocrew.store.batches import cached_per_batch
from repocrew.store.database import Upsert, now
from repocrew.store.prepared import Prepared, param
from repocrew.store.scopes import repositories_in, repositories_in_any
from repocrew.store.tables import usage


class Spent(NamedTuple):
    sessions: int
    tokens: int
    cost_cents: float
    # Parts of `tokens`: those read from a prompt cache, and those of models without a price.
    cached_tokens: int = 0
    unpriced_tokens: int = 0


def _spent(sums: Sequence[Any]) -> Spent:
    """Convert the sums, which Postgres returns as decimals."""
    count, tokens, cents, cached, unpriced = sums
    return Spent(int(count), int(tokens), float(cents), int(cached), int(unpriced))


def _summing(new: Upsert) -> Upsert:
    sums = {name: usage.c[name] + new.excluded[name] for name in Spent._fields}
    return new.on_conflict_do_update(index_elements=["day", "repository_id", "agent"], set_=sums)


_ADD = Prepared.upsert(usage, _summing)


def add(db: sa.Connection, repository_id: int, agent: str, spent: Spent) -> None:
    _ADD.run(db, day=now().date(), repository_id=repository_id, agent=agent, **spent._asdict())


@lru_cache(1024)
def _on_a_day(scope: str) -> Prepared:
    sums = [sa.func.coalesce(sa.func.sum(usage.c[name]), 0) for name in Spent._fields]
    in_scope = repositories_in(scope, usage.c.repository_id)
    return Prepared(sa.select(*sums).where(usage.c.day == param("day"), in_scope))


@cached_per_batch
def today(db: sa.Connection, scope: str) -> Spent:
    return _spent(_on_a_day(scope).one(db, day=now().date()))


def totals(
    db: sa.Connection,
    scopes: Sequence[str],
    since: date,
    until: date,
    by: Literal["day", "agent", "repository_id"],
) -> dict[Any, Spent]:
    query = (
        sa.select(usage.c[by], *(sa.func.sum(usage.c[name]) for name in Spent._fields))
        .where(
            usage.c.day.between(since, until), repositories_in_any(scopes, usage.c.repository_id)
        )
        .group_by(usage.c[by])
    )
    return {key: _spent(sums) for key, *sums in db.execute(query)}
