"""An agent's earlier reviews of a pull request, and withdrawing those that are outdated."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel

from repocrew.context.session import SessionContext
from repocrew.github import ReviewEvent, Thread, marker_of
from repocrew.review.repeats import StoredFinding
from repocrew.store import writes
from repocrew.store.writes import Write


class PastReview(BaseModel, frozen=True):
    """What is stored of a review, together with the intent to post it."""

    head: str
    event: ReviewEvent
    # A digest of its summary if it asked for changes, also when that was posted as a comment.
    demand: str | None = None
    findings: tuple[StoredFinding, ...] = ()
    # The ids of earlier findings that it calls fixed.
    resolved: tuple[str, ...] = ()
    # It had nothing new, and went only into the check run.
    silent: bool = False
    # The fingerprint of each file's change. None if it only answered a question.
    files: dict[str, str] | None = None


@dataclass(frozen=True)
class ReviewHistory:
    # Keyed by their markers, oldest first.
    reviews: dict[str, PastReview]
    # The id of each review's session, under the same keys.
    sessions: dict[str, int]

    @property
    def last(self) -> PastReview | None:
        return next(reversed(self.reviews.values()), None)

    @property
    def findings(self) -> list[StoredFinding]:
        return [finding for review in self.reviews.values() for finding in review.findings]


def review_intent(ctx: SessionContext) -> Write:
    return ctx.outbox.intent("review", ctx.item.number, ctx.progress.instruction)


async def history_of(ctx: SessionContext, *, leaving_out_own: bool = False) -> ReviewHistory:
    """A call that is repeated after a restart must leave out the review that it may have posted."""
    number = ctx.item.number
    made = await ctx.services.db.read(writes.reviews_by, ctx.repo.id, number, ctx.agent.handle)
    if leaving_out_own:
        made = [write for write in made if write.key != review_intent(ctx).key]
    reviews = {write.key: PastReview.model_validate(write.details) for write in made}
    # A session that ended while its review was on the way never learnt whether it arrived.
    doubtful = {write.key for write in made if not (write.result or reviews[write.key].silent)}
    if doubtful:
        doubtful -= {each.marker(ctx.bot_login) for each in await ctx.repo.reviews.all(number)}
    posted = {key: review for key, review in reviews.items() if key not in doubtful}
    return ReviewHistory(posted, {w.key: w.session_id for w in made if w.session_id})


async def resolved_ids(ctx: SessionContext, history: ReviewHistory) -> set[str]:
    """A thread's state overrides what a review said, since people resolve and reopen them too."""
    threads = await _threads(ctx, history)
    called_fixed = {name for review in history.reviews.values() for name in review.resolved}
    return (called_fixed - threads.keys()) | {name for name, t in threads.items() if t.is_resolved}


async def resolve(ctx: SessionContext, history: ReviewHistory, names: Collection[str]) -> None:
    for name, thread in (await _threads(ctx, history)).items():
        is_named = not {name, thread.id, str(thread.comment_id)}.isdisjoint(names)
        if is_named and not thread.is_resolved:
            await ctx.repo.reviews.resolve(thread.id)


async def dismiss_requests(
    ctx: SessionContext, history: ReviewHistory, *, also_of_this_head: bool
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


async def _threads(ctx: SessionContext, history: ReviewHistory) -> dict[str, Thread]:
    """The review threads that the agent's findings began, by the findings' ids."""
    ids = {finding.marker(ctx.agent.handle): finding.id for finding in history.findings}
    return {
        ids[name]: thread
        for thread in (await ctx.repo.reviews.threads(ctx.item.number) if ids else ())
        if thread.author.login == ctx.bot_login and (name := marker_of(thread.body)) in ids
    }
