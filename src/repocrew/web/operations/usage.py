"""What was spent, by day, agent and repository."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import sqlalchemy as sa
from pydantic import Field

from repocrew.store import listings, usage
from repocrew.store.database import now
from repocrew.store.usage import Spent
from repocrew.web.operations.models import Request, View
from repocrew.web.operations.viewer import Viewer


class UsageQuery(Request, frozen=True):
    scope: str | None = None
    """`system`, `org:NAME` or `repo:OWNER/NAME`. Without it, all that you may see."""
    days: int = Field(default=30, ge=1, le=366)
    """Days in UTC, ending with today."""


class Total(View, frozen=True):
    sessions: int
    tokens: int
    cost_cents: float
    """Of the models that have a price."""


class Share(Total, frozen=True):
    name: str
    """The date, the agent's handle, or the repository's full name."""


class UsageView(View, frozen=True):
    total: Total
    by_day: list[Share]
    """Every day, oldest first."""
    by_agent: list[Share]
    """Most tokens first, as is `by_repository`."""
    by_repository: list[Share]


async def report(viewer: Viewer, query: UsageQuery) -> UsageView:
    return await viewer.db.read(_report, await viewer.reach(query.scope), query.days)


def _report(db: sa.Connection, scopes: Sequence[str], days: int) -> UsageView:
    today = now().date()
    dates = [today - timedelta(days=ago) for ago in reversed(range(days))]
    daily = usage.totals(db, scopes, dates[0], "day")
    by_day = [daily.get(day, Spent(0, 0, 0)) for day in dates]
    by_id = usage.totals(db, scopes, dates[0], "repository_id")
    names = {each.id: each.full_name for each in listings.known_repositories(db, by_id)}
    return UsageView(
        total=Total(**Spent(*map(sum, zip(*by_day, strict=True)))._asdict()),
        by_day=[_share(str(day), spent) for day, spent in zip(dates, by_day, strict=True)],
        by_agent=_ranked(usage.totals(db, scopes, dates[0], "agent").items()),
        by_repository=_ranked((names[key], spent) for key, spent in by_id.items()),
    )


def _share(name: str, spent: Spent) -> Share:
    return Share(name=name, **spent._asdict())


def _ranked(totals: Iterable[tuple[str, Spent]]) -> list[Share]:
    return sorted((_share(*each) for each in totals), key=lambda share: (-share.tokens, share.name))
