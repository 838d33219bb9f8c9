"""New comments and issues."""

from repocrew.context.arguments import Number, Prose, Title
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import mention_details, sanitize, sanitize_title, signed
from repocrew.context.session import SessionContext
from repocrew.context.write_caps import check_cap
from repocrew.posting.report_issue import ReportIssue
from repocrew.posting.sanitizer import MAX_TEXT
from repocrew.store.database import now
from repocrew.store.models import Reply
from repocrew.store.writes import Write
from repocrew.tools.tool import tool


async def _comment_intent(ctx: SessionContext, body: str, number: int | None) -> Write:
    identity = ctx.progress.instruction, body.strip()
    target = ctx.writable_item(number)
    others = ctx.agent.comment_targets
    if others is not None and target not in (ctx.session.number, *others):
        raise ToolError(f"This agent may not comment on #{target}. Leave `number` out.")
    return ctx.outbox.intent("comment", target, *identity, details=await mention_details(body))


def _is_report(ctx: SessionContext, number: int | None) -> bool:
    return number is None and ctx.session.origin.event.is_unattended


async def _report(ctx: SessionContext, body: str) -> str:
    """A session's first text replaces the previous report, and its later texts are appended."""
    earlier, text = ctx.progress.last_reply, await sanitize(ctx, body)
    if earlier:
        text = earlier.body if text in earlier.body else f"{earlier.body}\n\n{text}"
    if len(text) > MAX_TEXT:
        raise ToolError(f"A report may have {MAX_TEXT:,} characters, and this one is full.")
    note = f"<sub>Written on {now():%Y-%m-%d at %H:%M} UTC. The next report replaces it.</sub>"
    issue = ReportIssue(ctx.services.db, ctx.repo, ctx.outbox, ctx.session)
    posted = await issue.open(signed(ctx, f"{text}\n\n{note}"))
    ctx.progress.last_reply = Reply(key="", posted=posted, body=text)
    return f"This is now in your report: {posted.url}"


async def _triggering_thread(ctx: SessionContext) -> int | None:
    """The review thread in which the session was asked, if there is one."""
    post = ctx.session.origin.event.post
    if post is None:
        return None
    if post.kind != "review" or post.body:
        return post.thread_id
    # GitHub wraps a lone reply in an empty review, and may deliver the review before the reply.
    comments = await ctx.repo.reviews.comments(ctx.item.number, post.review_id)
    return comments[0].in_reply_to_id if len(comments) == 1 else None


async def _preview_comment(ctx: SessionContext, body: str, number: int | None) -> str:
    if _is_report(ctx, number):
        return f"In its report issue:\n\n{body}"
    write = await _comment_intent(ctx, body, number)
    if not await check_cap(ctx, write):
        raise ToolError("You have posted exactly this already.")
    return f"On #{write.number}:\n\n{body}"


@tool(preview=_preview_comment)
async def post_comment(ctx: SessionContext, body: Prose, number: Number | None = None) -> str:
    """Post a Markdown comment where you were asked, or on the item with that `number`."""
    if _is_report(ctx, number):
        return await _report(ctx, body)
    write = await _comment_intent(ctx, body, number)
    is_new = await check_cap(ctx, write)
    own_item = write.number == ctx.session.number
    thread_id = await _triggering_thread(ctx) if own_item else None
    text = signed(ctx, await sanitize(ctx, body, write.number))
    posted = await ctx.outbox.comment(write, text, thread_id)
    if own_item:
        ctx.progress.last_reply = Reply(
            key=write.key, posted=posted, body=text, has_receipt=bool(ctx.receipt)
        )
    return f"Posted: {posted.url}" if is_new else f"This is posted, once: {posted.url}"


async def _issue_intent(ctx: SessionContext, title: str, body: str) -> Write:
    details = await mention_details(body)
    return ctx.outbox.intent("issue", None, title, body.strip(), details=details)


async def _preview_issue(ctx: SessionContext, title: str, body: str) -> str:
    if not await check_cap(ctx, await _issue_intent(ctx, title, body)):
        raise ToolError("You have opened exactly this issue already.")
    return f"# {title}\n\n{body}"


@tool(preview=_preview_issue)
async def create_issue(ctx: SessionContext, title: Title, body: str = "") -> str:
    """Open a new issue."""
    write = await _issue_intent(ctx, title, body)
    await check_cap(ctx, write)
    title, text = sanitize_title(ctx, title), signed(ctx, await sanitize(ctx, body))
    posted = await ctx.outbox.once(
        write, lambda intent: ctx.repo.issues.create(title, text, intent)
    )
    return f"Opened issue #{posted.number}."
