"""Posts a submitted review once, and withdraws the earlier ones that it outdates."""

import asyncio
from collections.abc import Mapping

from repocrew.context.errors import ToolError
from repocrew.context.outgoing import mention_details, sanitizer_for, signed
from repocrew.context.session import SessionContext
from repocrew.github import Intent, NotFound, Refused, Review, ReviewEvent
from repocrew.posting.sanitizer import Sanitizer
from repocrew.review.diff import fingerprints, pull_diff, skipped_in
from repocrew.review.draft import ReviewDraft, ReviewText, draft, join_within
from repocrew.review.findings import Finding
from repocrew.review.history import (
    PastReview,
    ReviewHistory,
    dismiss_requests,
    history_of,
    resolve,
    resolved_ids,
    review_intent,
)
from repocrew.review.merging import CheckedReview, Submission
from repocrew.review.repeats import NewAndRepeated, find_repeats
from repocrew.store import writes
from repocrew.store.models import Reply
from repocrew.store.writes import Write
from repocrew.text.digest import digest
from repocrew.text.plural import plural

# A check run's summary holds 65,535 bytes, and the receipt follows this.
MAX_CHECK_CHARACTERS = 12_000
REPEATED = "**Said in an earlier review, and not posted again**"


def validate(ctx: SessionContext, submission: Submission) -> None:
    if ctx.progress.pull is None:
        raise ToolError("This session is not on a pull request. Answer with a comment.")
    if ctx.progress.reviewed:
        ctx.progress.note("The model wrote a second review, which is only in the transcript.")
        raise ToolError("You have submitted your review; there is only one.")
    if not (submission.body.strip() or submission.comments or submission.event == "APPROVE"):
        raise ToolError("A review needs a `body`: say what you found, or that you found nothing.")


def preview(ctx: SessionContext, review: CheckedReview) -> str:
    findings = (each.text(exact=False) for each in review.findings)
    parts = [f"{_permitted(ctx, review.event)}: {review.body}", *findings]
    return "\n\n".join([*parts, *(f"Resolves {name}." for name in review.resolved)])


async def submit(ctx: SessionContext, checked: CheckedReview) -> str:
    body, findings = checked.body, checked.findings
    history, diff, sanitizer = await asyncio.gather(
        history_of(ctx, leaving_out_own=True),
        pull_diff(ctx),
        sanitizer_for(ctx, body, *(each.body for each in findings)),
    )
    found, files = await asyncio.to_thread(
        lambda: (find_repeats(findings, history.findings, diff), fingerprints(diff))
    )
    permitted = _permitted(ctx, checked.event)
    demand = digest(body.split()) if checked.event == "REQUEST_CHANGES" else None
    review = PastReview(
        head=ctx.pull.head_sha,
        event=permitted,
        findings=tuple(found.new),
        demand=demand,
        resolved=checked.resolved,
        silent=_says_nothing_new(ctx, permitted, demand, found, history.last),
        files=None if only_answers(ctx) else files,
    )
    mentions = await mention_details(body, *(each.body for each in found.new.values()))
    write = review_intent(ctx).model_copy(
        update={"details": review.model_dump(mode="json") | mentions}
    )
    text = await _review_text(ctx, body)
    if review.silent:
        await ctx.services.db.write(writes.add_intent, write)
        outcome = "Nothing is new since your last review, so only the check run says this."
    else:
        marked = {stored.marker(ctx.agent.handle): each for stored, each in found.new.items()}
        try:
            outcome = await _post(ctx, write, permitted, sanitizer, text, marked)
        except (Refused, NotFound) as error:
            ctx.progress.review_refusal = str(error)
            raise
    await _withdraw_outdated(ctx, history, checked)
    ctx.progress.summary = await asyncio.to_thread(_check_run_summary, sanitizer, text, found)
    ctx.progress.findings, ctx.progress.reviewed = len(found.new) + len(found.repeated), True
    dropped = (f"Dropped {each.finding.place}: {each.reason}" for each in checked.dropped)
    return "\n".join([outcome, *dropped])


def only_answers(ctx: SessionContext) -> bool:
    """The plain answer to a question is posted as a review, but it has judged nothing."""
    return ctx.session.origin.trigger == "mention" and ctx.is_reply


async def _review_text(ctx: SessionContext, summary: str) -> ReviewText:
    if only_answers(ctx) or not ctx.is_reviewing:
        return ReviewText(summary)
    return ReviewText(summary, ctx.progress.unread_files, await skipped_in(ctx))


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
    found: NewAndRepeated,
    last: PastReview | None,
) -> bool:
    is_automatic = ctx.session.origin.trigger == "pull_request" and not ctx.progress.instruction
    # An approval applies to one head, so it is never a repeat.
    if not is_automatic or last is None or found.new or event == "APPROVE":
        return False
    # Without findings, the summary is all that says which changes are wanted.
    return demand in (None, last.demand) or bool(last.demand and found.repeated)


async def _post(
    ctx: SessionContext,
    write: Write,
    event: ReviewEvent,
    sanitizer: Sanitizer,
    text: ReviewText,
    findings: Mapping[str, Finding],
) -> str:
    diff, max_findings = await pull_diff(ctx), ctx.agent.review.max_findings
    laid_out = await asyncio.to_thread(draft, sanitizer, text, findings, diff, max_findings)
    try:
        await _send(ctx, write, event, laid_out)
    except Refused as error:
        if error.status != 422 or not laid_out.inline:
            raise
        # GitHub does not say which anchor it refuses, so all findings move to the body.
        laid_out = await asyncio.to_thread(draft, sanitizer, text, findings, None, max_findings)
        await _send(ctx, write, event, laid_out)
    inline = len(laid_out.inline)
    in_body = len(findings) - inline
    return f"Submitted as {event}: {plural(inline, 'finding')} inline, {in_body} in the body."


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


async def _withdraw_outdated(
    ctx: SessionContext, history: ReviewHistory, review: CheckedReview
) -> None:
    """The review is posted, so a refusal here goes on the receipt and not back to the model."""
    try:
        if not (ctx.restricted or only_answers(ctx) or await _still_objects(ctx, history, review)):
            await dismiss_requests(ctx, history, also_of_this_head=review.event == "APPROVE")
        if review.resolved:
            await resolve(ctx, history, review.resolved)
    except (Refused, NotFound) as error:
        ctx.progress.note(f"Earlier reviews were left as they are: {error}")


async def _still_objects(
    ctx: SessionContext, history: ReviewHistory, review: CheckedReview
) -> bool:
    """A request whose new findings were dropped may also have rested on earlier, open ones."""
    if not review.request_withdrawn:
        return review.event == "REQUEST_CHANGES"
    settled = {*review.resolved, *await resolved_ids(ctx, history)}
    requests = (past for past in history.reviews.values() if past.demand)
    return any(each.id not in settled for past in requests for each in past.findings)


def _check_run_summary(sanitizer: Sanitizer, text: ReviewText, found: NewAndRepeated) -> str:
    """Repeats are named, since one may be a new finding that only looks like an old one."""
    repeats = [each.text(exact=False) for each in found.repeated.values()]
    parts = [text.first_line, text.summary, *([REPEATED, *repeats] if repeats else [])]
    return join_within(sanitizer, [*parts, text.last_line], MAX_CHECK_CHARACTERS)
