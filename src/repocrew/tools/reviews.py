"""Submitting a review."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from repocrew.github import InlineComment, Intent, Refused, Review, ReviewEvent, with_marker
from repocrew.store.models import Reply
from repocrew.store.writes import Write
from repocrew.tools.arguments import Listed, Names
from repocrew.tools.comments import mentioned_in
from repocrew.tools.context import Context
from repocrew.tools.diffs import pull_diff
from repocrew.tools.findings import Finding, Remembered, Upper, new_findings
from repocrew.tools.review_history import History, PastReview, history_of, marker, threads_of
from repocrew.tools.tool import ToolError, tool
from repocrew.tools.voice import MAX_TEXT, inert, signed

MAX_INLINE = 100
Findings = Annotated[tuple[Finding, ...], Listed, Field(max_length=1000)]


def _check(ctx: Context, body: str, comments: Sequence[Finding], event: ReviewEvent) -> None:
    if ctx.progress.pull is None:
        raise ToolError("This session is not on a pull request. Answer with a comment.")
    if ctx.progress.reviewed:
        raise ToolError("You have submitted your review; there is only one.")
    if not (body.strip() or comments or event == "APPROVE"):
        raise ToolError("A review needs a `body`: say what you found, or that you found nothing.")


async def _preview(
    ctx: Context, body: str, event: ReviewEvent, comments: Sequence[Finding], resolved: Names
) -> str:
    _check(ctx, body, comments, event)
    parts = [f"{_permitted(ctx, event)}: {body}", *(each.text(exact=False) for each in comments)]
    return "\n\n".join([*parts, *(f"Resolves {name}." for name in resolved)])


@tool("write", pauses_from="all_writes", preview=_preview)
async def submit_review(
    ctx: Context,
    body: str = "",
    event: Annotated[ReviewEvent, Upper] = "COMMENT",
    comments: Findings = (),
    resolved: Annotated[Names, Field(description="Ids of your open findings now fixed")] = (),
) -> str:
    """Submit your one review: a short summary in `body`, and each finding in `comments`."""
    _check(ctx, body, comments, event)
    write = ctx.outbox.intent("review", ctx.item.number, ctx.progress.instruction)
    history, diff = await asyncio.gather(history_of(ctx, leaving_out=write.key), pull_diff(ctx))
    fresh = await asyncio.to_thread(new_findings, comments, history.findings, diff)
    review = PastReview(
        head=ctx.pull.head_sha, event=_permitted(ctx, event), findings=tuple(fresh.values())
    )
    ctx.progress.summary, ctx.progress.findings = await inert(ctx, body), len(fresh)
    if _says_nothing_new(ctx, review, history):
        outcome = "Nothing is new since your last review, so only the check run says this."
    else:
        details = review.model_dump(mode="json") | mentioned_in(body, *(f.body for f in fresh))
        outcome = await _post(ctx, write.model_copy(update={"details": details}), review, fresh)
    if repeated := len(set(comments)) - len(fresh):
        ctx.progress.note(f"Findings not repeated from earlier reviews: {repeated}.")
    await _tidy_up(ctx, review, history, resolved)
    ctx.progress.reviewed = True
    return outcome


def _permitted(ctx: Context, event: ReviewEvent) -> ReviewEvent:
    if ctx.item.author == ctx.bot_login or ctx.agent.comment_only_reviews:
        return "COMMENT"
    if event == "APPROVE" and (ctx.restricted or not ctx.policy.allow_approvals):
        return "COMMENT"
    return event


def _says_nothing_new(ctx: Context, review: PastReview, history: History) -> bool:
    if ctx.session.origin.trigger != "pull_request" or review.findings or not history.last:
        return False
    # An approval is for one head, and a first request for changes is news.
    repeated_request = review.event == history.last.event == "REQUEST_CHANGES"
    return review.event == "COMMENT" or repeated_request


async def _post(
    ctx: Context, write: Write, review: PastReview, findings: dict[Finding, Remembered]
) -> str:
    diff = await pull_diff(ctx)
    inline: dict[Finding, InlineComment] = {}
    for finding, remembered in findings.items():
        if len(inline) < MAX_INLINE and (anchor := finding.anchor_in(diff)):
            text = await inert(ctx, finding.text(exact=anchor.exact))
            inline[finding] = InlineComment(
                path=anchor.path,
                line=anchor.line,
                side=anchor.side,
                start_line=anchor.start_line,
                body=with_marker(text, marker(ctx, remembered)),
            )

    async def attempt() -> Reply:
        body = signed(ctx, await _body(ctx, [each for each in findings if each not in inline]))

        async def send(intent: Intent) -> Review:
            return await ctx.repo.reviews.create(
                ctx.item.number,
                intent,
                commit_id=review.head,
                event=review.event,
                body=body,
                comments=list(inline.values()),
            )

        posted = await ctx.outbox.once(write, send)
        return Reply(key=write.key, posted=posted, body=body)

    try:
        ctx.progress.last_reply = await attempt()
    except Refused as error:
        if error.status != 422 or not inline:
            raise
        # GitHub does not say which anchor it refuses, so all findings move to the body.
        inline.clear()
        ctx.progress.last_reply = await attempt()
    in_body = len(findings) - len(inline)
    return f"Submitted as {review.event}: {len(inline)} findings inline, {in_body} in the body."


async def _body(ctx: Context, strays: Sequence[Finding]) -> str:
    summary = ctx.progress.summary
    if not strays:
        return summary or ("" if ctx.progress.findings else "No findings.")
    summary = await inert(ctx, summary, limit=MAX_TEXT // 4)
    share = max((MAX_TEXT - len(summary)) // len(strays) - 2, 50)
    texts = [await inert(ctx, each.text(exact=False), limit=share) for each in strays]
    return "\n\n".join(filter(None, [summary, "**Outside the diff**", *texts]))


async def _tidy_up(ctx: Context, review: PastReview, history: History, resolved: Names) -> None:
    """The review is out, so a refusal here goes on the receipt and not back to the model."""
    try:
        if resolved:
            await _resolve(ctx, history, set(resolved))
        if review.event != "REQUEST_CHANGES" and not ctx.restricted:
            await _dismiss_stale_requests(ctx, history)
    except Refused as error:
        ctx.progress.note(f"Earlier reviews were left as they are: {error}")


async def _resolve(ctx: Context, history: History, names: set[str]) -> None:
    for finding, thread in await threads_of(ctx, history):
        if names & {finding.id, thread.id, str(thread.comment_id)} and not thread.is_resolved:
            await ctx.repo.reviews.resolve(thread.id)


async def _dismiss_stale_requests(ctx: Context, history: History) -> None:
    stale = {
        review_id
        for review_id, past in history.reviews.items()
        if past.event == "REQUEST_CHANGES" and past.head != ctx.pull.head_sha
    }
    if not stale:
        return
    for each in await ctx.repo.reviews.all(ctx.item.number):
        if each.id in stale and each.state == "CHANGES_REQUESTED":
            message = f"{ctx.agent.handle} has reviewed {ctx.pull.head_sha[:7]} since."
            await ctx.repo.reviews.dismiss(ctx.item.number, each.id, message)


TOOLS = (submit_review,)
