"""What was spent, by day, agent and repository, and what became of the findings."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta

import sqlalchemy as sa
from pydantic import Field

from repocrew.store import outcomes, repositories, usage
from repocrew.store.database import now
from repocrew.store.usage import Spent
from repocrew.web.operations.errors import Invalid
from repocrew.web.operations.models import Day, RequestModel, View
from repocrew.web.operations.viewer import Viewer

MAX_DAYS = 366


class UsageQuery(RequestModel, frozen=True):
    scope: str | None = None
    """`system`, `org:NAME` or `repo:OWNER/NAME`. Without it, all that you may see."""
    days: int = Field(default=30, ge=1, le=MAX_DAYS)
    """Days in UTC, ending with `until`."""
    since: Day | None = None
    """The first day. It takes the place of `days`."""
    until: Day | None = None
    """The last day, by default today."""

    def dates(self) -> list[date]:
        last = self.until or now().date()
        days = (last - self.since).days + 1 if self.since else self.days
        if not 1 <= days <= MAX_DAYS:
            raise Invalid.at("since", f"The period must run forwards, for up to {MAX_DAYS} days.")
        return [last - timedelta(days=ago) for ago in reversed(range(days))]


class Total(View, frozen=True):
    sessions: int
    tokens: int
    cost_cents: float
    """Covers only the models that have a price."""


class Share(Total, frozen=True):
    name: str
    """The date, the agent's handle, or the repository's full name."""


class WeeklyOutcomes(View, frozen=True):
    """What became of an agent's findings on the pull requests that closed in one week."""

    agent: str
    week: date
    """The week's Monday."""
    addressed: int
    dismissed: int
    ignored: int
    addressed_share: float
    """From 0 to 1."""


class UsageView(View, frozen=True):
    total: Total
    by_day: list[Share]
    """Every day, oldest first."""
    by_agent: list[Share]
    """Most tokens first, as is `by_repository`."""
    by_repository: list[Share]
    cached_tokens: int
    """The part of all tokens that was read from a prompt cache."""
    unpriced_tokens: int
    """The part of all tokens whose price is unknown."""
    unpriced: list[str]
    """The days, agents and repositories whose `cost_cents` leaves such tokens out."""
    outcomes: list[WeeklyOutcomes]
    """Oldest week first. Only the days of the period count."""


async def report(viewer: Viewer, query: UsageQuery) -> UsageView:
    return await viewer.db.read(_report, await viewer.listed_scopes(query.scope), query.dates())


def _report(db: sa.Connection, scopes: Sequence[str], dates: Sequence[date]) -> UsageView:
    period = dates[0], dates[-1]
    daily = usage.totals(db, scopes, *period, "day")
    by_day = {str(day): daily.get(day, Spent(0, 0, 0)) for day in dates}
    by_agent = usage.totals(db, scopes, *period, "agent")
    by_id = usage.totals(db, scopes, *period, "repository_id")
    names = {each.id: each.full_name for each in repositories.with_ids(db, by_id)}
    by_repository = [(names[key], spent) for key, spent in by_id.items()]
    total = Spent(*map(sum, zip(*by_day.values(), strict=True)))
    every = [*by_day.items(), *by_agent.items(), *by_repository]
    return UsageView(
        total=Total(**total._asdict()),
        by_day=[_share(day, spent) for day, spent in by_day.items()],
        by_agent=_ranked(by_agent.items()),
        by_repository=_ranked(by_repository),
        cached_tokens=total.cached_tokens,
        unpriced_tokens=total.unpriced_tokens,
        unpriced=[name for name, spent in every if spent.unpriced_tokens],
        outcomes=_weekly_outcomes(db, scopes, *period),
    )


def _weekly_outcomes(
    db: sa.Connection, scopes: Sequence[str], since: date, until: date
) -> list[WeeklyOutcomes]:
    return [
        WeeklyOutcomes(
            agent=agent,
            week=week,
            addressed=counts["addressed"],
            dismissed=counts["dismissed"],
            ignored=counts["ignored"],
            addressed_share=counts["addressed"] / counts.total(),
        )
        for (week, agent), counts in sorted(outcomes.by_week(db, scopes, since, until).items())
    ]


def _share(name: str, spent: Spent) -> Share:
    return Share(name=name, **spent._asdict())


def _ranked(totals: Iterable[tuple[str, Spent]]) -> list[Share]:
    return sorted((_share(*each) for each in totals), key=lambda share: (-share.tokens, share.name))
