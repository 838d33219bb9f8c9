"""An agent's earlier reviews of a pull request, and withdrawing those that are outdated."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel

from repocrew.context.session import SessionContext
from repocrew.github import ReviewEvent, Thread, marker_of
from repocrew.review.findings import Remembered
from repocrew.store import writes
from repocrew.store.writes import Write


class PastReview(BaseModel, frozen=True):
    """Stored with the intent to post it."""

    head: str
    event: ReviewEvent
    # A digest of its summary if it asked for changes, also when that was posted as a comment.
    demand: str | None = None
    findings: tuple[Remembered, ...] = ()
    # The ids of earlier findings that it calls fixed.
    resolved: tuple[str, ...] = ()
    # It had nothing new, and went only into the check run.
    silent: bool = False
    # The fingerprint of each file's change. None if it only answered a question.
    files: dict[str, str] | None = None


@dataclass(frozen=True)
class History:
    # By their markers, oldest first.
    reviews: dict[str, PastReview]
    # The session of each.
    sessions: dict[str, int]

    @property
    def last(self) -> PastReview | None:
        return next(reversed(self.reviews.values()), None)

    @property
    def findings(self) -> list[Remembered]:
        return [finding for review in self.reviews.values() for finding in review.findings]


def review_intent(ctx: SessionContext) -> Write:
    return ctx.outbox.intent("review", ctx.item.number, ctx.progress.instruction)


async def history_of(ctx: SessionContext, *, leaving_out_own: bool = False) -> History:
    """A call that is repeated after a restart must leave out the review that it may have posted."""
    number, leaving_out = ctx.item.number, review_intent(ctx).key if leaving_out_own else ""
    made = await ctx.services.db.read(writes.reviews_by, ctx.repo.id, number, ctx.agent.handle)
    reviews = {w.key: PastReview.model_validate(w.details) for w in made if w.key != leaving_out}
    # A session that ended while its review was on the way never learnt whether it arrived.
    doubtful = {w.key for w in made if w.key in reviews and not (w.result or reviews[w.key].silent)}
    if doubtful:
        doubtful -= {each.marker(ctx.bot_login) for each in await ctx.repo.reviews.all(number)}
    posted = {key: review for key, review in reviews.items() if key not in doubtful}
    return History(posted, {w.key: w.session_id for w in made if w.session_id})


def marker(ctx: SessionContext, finding: Remembered) -> str:
    return f"{ctx.agent.handle}/{finding.id}"


async def resolved_ids(ctx: SessionContext, history: History) -> set[str]:
    """A thread's state overrides what a review said, since people resolve and reopen them too."""
    threads = await _threads(ctx, history)
    called_fixed = {name for review in history.reviews.values() for name in review.resolved}
    return (called_fixed - threads.keys()) | {name for name, t in threads.items() if t.is_resolved}


async def resolve(ctx: SessionContext, history: History, names: Collection[str]) -> None:
    for name, thread in (await _threads(ctx, history)).items():
        is_named = not {name, thread.id, str(thread.comment_id)}.isdisjoint(names)
        if is_named and not thread.is_resolved:
            await ctx.repo.reviews.resolve(thread.id)


async def dismiss_requests(
    ctx: SessionContext, history: History, *, also_of_this_head: bool
) -> None:
    """Dismisses the agent's earlier requests for changes."""
    head, number = ctx.pull.head_sha, ctx.item.number
    stale = {
        key
        for key, past in history.reviews.items()
        if past.event == "REQUEST_CHANGES" and (also_of_this_head or past.head != head)
    }
    for each in await ctx.repo.reviews.all(number) if stale else ():
        if each.state == "CHANGES_REQUESTED" and each.marker(ctx.bot_login) in stale:
            message = f"{ctx.agent.handle} has reviewed {head[:7]} since."
            await ctx.repo.reviews.dismiss(number, each.id, message)


async def _threads(ctx: SessionContext, history: History) -> dict[str, Thread]:
    """The review threads that the agent's findings began, by the findings' ids."""
    ids = {marker(ctx, finding): finding.id for finding in history.findings}
    return {
        ids[name]: thread
        for thread in (await ctx.repo.reviews.threads(ctx.item.number) if ids else ())
        if thread.author.login == ctx.bot_login and (name := marker_of(thread.body)) in ids
    }
