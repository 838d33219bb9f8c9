"""Posts a submitted review once, and takes back the earlier ones that it outdates."""

import asyncio
from collections.abc import Mapping, Sequence

from repocrew.context.arguments import Names
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import mention_details, sanitizer_for, signed
from repocrew.context.session import SessionContext
from repocrew.github import Intent, NotFound, Refused, Review, ReviewEvent
from repocrew.posting.sanitizer import Sanitizer
from repocrew.review.diff import pull_diff
from repocrew.review.draft import ReviewDraft, draft, joined
from repocrew.review.findings import Finding, Sifted, sift
from repocrew.review.history import (
    History,
    PastReview,
    dismiss_requests,
    history_of,
    marker,
    resolve,
)
from repocrew.store import writes
from repocrew.store.models import Reply
from repocrew.store.writes import Write
from repocrew.text.digest import digest

# A check run's summary holds 65,535 bytes, and the receipt follows this.
MAX_CHECK_CHARACTERS = 12_000
REPEATED = "**Said in an earlier review, and not posted again**"


def _check(ctx: SessionContext, body: str, comments: Sequence[Finding], event: ReviewEvent) -> None:
    if ctx.progress.pull is None:
        raise ToolError("This session is not on a pull request. Answer with a comment.")
    if ctx.progress.reviewed:
        ctx.progress.note("The model wrote a second review, which is only in the transcript.")
        raise ToolError("You have submitted your review; there is only one.")
    if not (body.strip() or comments or event == "APPROVE"):
        raise ToolError("A review needs a `body`: say what you found, or that you found nothing.")


async def preview(
    ctx: SessionContext, body: str, event: ReviewEvent, comments: Sequence[Finding], resolved: Names
) -> str:
    _check(ctx, body, comments, event)
    parts = [f"{_permitted(ctx, event)}: {body}", *(each.text(exact=False) for each in comments)]
    return "\n\n".join([*parts, *(f"Resolves {name}." for name in resolved)])


async def submit(
    ctx: SessionContext, body: str, event: ReviewEvent, comments: Sequence[Finding], resolved: Names
) -> str:
    _check(ctx, body, comments, event)
    write = ctx.outbox.intent("review", ctx.item.number, ctx.progress.instruction)
    history, diff, sanitizer = await asyncio.gather(
        history_of(ctx, leaving_out=write.key),
        pull_diff(ctx),
        sanitizer_for(ctx, body, *(each.body for each in comments)),
    )
    found = await asyncio.to_thread(sift, comments, history.findings, diff)
    permitted = _permitted(ctx, event)
    demand = digest(body.split()) if event == "REQUEST_CHANGES" else None
    review = PastReview(
        head=ctx.pull.head_sha,
        event=permitted,
        findings=tuple(found.new),
        demand=demand,
        resolved=resolved,
        silent=_says_nothing_new(ctx, permitted, demand, found, history.last),
    )
    named = await mention_details(body, *(each.body for each in found.new.values()))
    write = write.model_copy(update={"details": review.model_dump(mode="json") | named})
    if review.silent:
        await ctx.services.db.write(writes.intend, write)
        outcome = "Nothing is new since your last review, so only the check run says this."
    else:
        marked = {marker(ctx, key): each for key, each in found.new.items()}
        outcome = await _post(ctx, write, permitted, sanitizer, body, marked)
    await _take_back(ctx, history, event, resolved)
    ctx.progress.summary = await asyncio.to_thread(_for_check, sanitizer, body, found)
    ctx.progress.findings, ctx.progress.reviewed = len(found.new) + len(found.repeated), True
    return outcome


def _permitted(ctx: SessionContext, event: ReviewEvent) -> ReviewEvent:
    if ctx.item.author == ctx.bot_login or ctx.agent.comment_only_reviews:
        return "COMMENT"
    if event == "APPROVE" and (ctx.restricted or not ctx.policy.allow_approvals):
        return "COMMENT"
    return event


def _says_nothing_new(
    ctx: SessionContext,
    event: ReviewEvent,
    demand: str | None,
    found: Sifted,
    last: PastReview | None,
) -> bool:
    is_automatic = ctx.session.origin.trigger == "pull_request" and not ctx.progress.instruction
    # An approval is for one head, so it is always news.
    if not is_automatic or last is None or found.new or event == "APPROVE":
        return False
    # Without findings, the summary is all that says which changes are wanted.
    return demand in (None, last.demand) or bool(last.demand and found.repeated)


async def _post(
    ctx: SessionContext,
    write: Write,
    event: ReviewEvent,
    sanitizer: Sanitizer,
    body: str,
    findings: Mapping[str, Finding],
) -> str:
    laid_out = await asyncio.to_thread(draft, sanitizer, body, findings, await pull_diff(ctx))
    try:
        await _send(ctx, write, event, laid_out)
    except Refused as error:
        if error.status != 422 or not laid_out.inline:
            raise
        # GitHub does not say which anchor it refuses, so all findings move to the body.
        laid_out = await asyncio.to_thread(draft, sanitizer, body, findings, None)
        await _send(ctx, write, event, laid_out)
    inline = len(laid_out.inline)
    return f"Submitted as {event}: {inline} findings inline, {len(findings) - inline} in the body."


async def _send(
    ctx: SessionContext, write: Write, event: ReviewEvent, laid_out: ReviewDraft
) -> None:
    body = signed(ctx, laid_out.body)

    async def send(intent: Intent) -> Review:
        return await ctx.repo.reviews.create(
            ctx.item.number,
            intent,
            commit_id=ctx.pull.head_sha,
            event=event,
            body=body,
            comments=laid_out.inline,
        )

    posted = await ctx.outbox.once(write, send)
    ctx.progress.last_reply = Reply(key=write.key, posted=posted, body=body)


async def _take_back(
    ctx: SessionContext, history: History, asked: ReviewEvent, resolved: Names
) -> None:
    """The review is out, so a refusal here goes on the receipt and not back to the model."""
    # The plain answer to a question is posted as a review, but it has judged nothing.
    only_answers = ctx.session.origin.trigger == "mention" and ctx.is_reply
    try:
        if asked != "REQUEST_CHANGES" and not (ctx.restricted or only_answers):
            await dismiss_requests(ctx, history, also_of_this_head=asked == "APPROVE")
        if resolved:
            await resolve(ctx, history, resolved)
    except (Refused, NotFound) as error:
        ctx.progress.note(f"Earlier reviews were left as they are: {error}")


def _for_check(sanitizer: Sanitizer, body: str, found: Sifted) -> str:
    """Repeats are named, since one may be a new finding that only looks like an old one."""
    repeats = [each.text(exact=False) for each in found.repeated.values()]
    return joined(
        sanitizer, [body, REPEATED, *repeats] if repeats else [body], MAX_CHECK_CHARACTERS
    )
