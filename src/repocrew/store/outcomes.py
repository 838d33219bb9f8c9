"""What became of each finding by the time that its pull request closed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Literal

import sqlalchemy as sa

from repocrew.store.database import upsert
from repocrew.store.scopes import repositories_in_any
from repocrew.store.tables import outcomes

FindingOutcome = Literal["addressed", "dismissed", "ignored"]


def record(
    db: sa.Connection,
    repository_id: int,
    number: int,
    day: date,
    by_finding: Mapping[tuple[str, str], FindingOutcome],
) -> None:
    """Store outcomes by agent and finding. They replace those of an earlier closing."""
    for (agent, finding), outcome in by_finding.items():
        key = {"repository_id": repository_id, "number": number, "agent": agent, "finding": finding}
        values = {"outcome": outcome, "day": day}
        new = upsert(db, outcomes).values(**key, **values)
        db.execute(new.on_conflict_do_update(index_elements=list(key), set_=values))


def by_week(
    db: sa.Connection, scopes: Sequence[str], since: date, until: date
) -> dict[tuple[date, str], Counter[FindingOutcome]]:
    """Count the outcomes of each week and agent. A week is given as its Monday."""
    groups = outcomes.c["day", "agent", "outcome"]
    query = (
        sa.select(*groups, sa.func.count().label("findings"))
        .where(outcomes.c.day.between(since, until))
        .where(repositories_in_any(scopes, outcomes.c.repository_id))
        .group_by(*groups)
    )
    weeks: dict[tuple[date, str], Counter[FindingOutcome]] = defaultdict(Counter)
    for row in db.execute(query):
        monday = row.day - timedelta(days=row.day.weekday())
        weeks[monday, row.agent][row.outcome] += row.findings
    return weeks
