"""What an agent has already said about a pull request."""

from dataclasses import dataclass

from pydantic import BaseModel

from repocrew.github import ReviewEvent, Thread, marker_of
from repocrew.store import writes
from repocrew.tools.context import Context
from repocrew.tools.findings import Remembered


class PastReview(BaseModel, frozen=True):
    """Stored with the intent to post it."""

    head: str
    event: ReviewEvent
    findings: tuple[Remembered, ...] = ()


@dataclass(frozen=True)
class History:
    # By GitHub's id, oldest first.
    reviews: dict[int, PastReview]

    @property
    def last(self) -> PastReview | None:
        return next(reversed(self.reviews.values()), None)

    @property
    def findings(self) -> list[Remembered]:
        return [finding for review in self.reviews.values() for finding in review.findings]


async def history_of(ctx: Context, *, leaving_out: str = "") -> History:
    made = await ctx.services.db.read(
        writes.reviews_by, ctx.repo.id, ctx.item.number, ctx.agent.handle
    )
    return History(
        {
            write.result.id: PastReview.model_validate(write.details)
            for write in made
            if write.result and write.key != leaving_out
        }
    )


def marker(ctx: Context, finding: Remembered) -> str:
    return f"{ctx.agent.handle}/{finding.id}"


async def threads_of(ctx: Context, history: History) -> list[tuple[Remembered, Thread]]:
    """The review threads that the agent's findings began."""
    by_marker = {marker(ctx, finding): finding for finding in history.findings}
    if not by_marker:
        return []
    return [
        (by_marker[name], thread)
        for thread in await ctx.repo.reviews.threads(ctx.item.number)
        if thread.author.login == ctx.bot_login and (name := marker_of(thread.body)) in by_marker
    ]
