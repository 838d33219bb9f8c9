"""Answering and resolving review threads."""

from repocrew.context.arguments import Prose
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import sanitize, signed
from repocrew.context.own_work import own_pull_number
from repocrew.context.session import SessionContext
from repocrew.context.write_caps import check_cap
from repocrew.github import NoAccess, NotFound, Refused, Thread
from repocrew.store.models import Reply
from repocrew.store.writes import Write
from repocrew.tools.tool import tool

MAX_LISTED_THREADS = 50


async def _find_thread(ctx: SessionContext, thread_id: str) -> tuple[int, Thread]:
    """The pull request's number, and the thread.

    Only an agent that lists the tool may answer on a pull request that it did not open.
    """
    is_listed = "reply_to_thread" in ctx.agent.tools
    numbers = [
        own_pull_number(ctx),
        ctx.session.number if is_listed and ctx.progress.pull else None,
    ]
    if not any(numbers):
        raise ToolError("This is only for a pull request that you opened, and you have none here.")
    still_open = []
    for number in filter(None, dict.fromkeys(numbers)):
        for thread in await ctx.repo.reviews.threads(number):
            if thread_id.strip() in (str(thread.comment_id), thread.id):
                return number, thread
            if not thread.is_resolved:
                still_open.append(str(thread.comment_id))
    ids = ", ".join(still_open[:MAX_LISTED_THREADS]) or "none"
    raise ToolError(f"There is no such thread. The `thread_id`s of the open ones: {ids}.")


async def _reply_intent(ctx: SessionContext, number: int, thread: Thread, body: str) -> Write:
    identity = ctx.progress.instruction, thread.id, body.strip()
    write = ctx.outbox.intent("thread_reply", number, *identity)
    await check_cap(ctx, write)
    return write


async def _preview_reply(ctx: SessionContext, thread_id: str, body: str, resolve: bool) -> str:
    number, thread = await _find_thread(ctx, thread_id)
    await _reply_intent(ctx, number, thread, body)
    return f"In the thread on {thread.path} of #{number}{', resolving it' * resolve}:\n\n{body}"


@tool(preview=_preview_reply)
async def reply_to_thread(
    ctx: SessionContext, thread_id: Prose, body: Prose, resolve: bool = False
) -> str:
    """Answer a review thread in that thread. Set `resolve` only if you fixed what it asks for."""
    number, thread = await _find_thread(ctx, thread_id)
    write = await _reply_intent(ctx, number, thread, body)
    text = signed(ctx, await sanitize(ctx, body, number))
    posted = await ctx.outbox.comment(write, text, thread.comment_id)
    if number == ctx.session.number:
        ctx.progress.last_reply = Reply(key=write.key, posted=posted, body=text)
    if not resolve or thread.is_resolved:
        return f"Replied: {posted.url}"
    if ctx.workspace.has_pending_work:
        ctx.progress.threads_to_resolve.append(thread.id)
        return f"Replied: {posted.url}\nThe thread is resolved once you commit your pending edits."
    return f"Replied: {posted.url}\n{await _resolve(ctx, thread.id) or 'The thread is resolved.'}"


async def resolve_fixed_threads(ctx: SessionContext) -> None:
    """Resolves the threads whose fix was still pending when the agent answered them."""
    for thread_id in dict.fromkeys(ctx.progress.threads_to_resolve):
        if problem := await _resolve(ctx, thread_id):
            ctx.progress.note(problem)
    ctx.progress.threads_to_resolve = []


async def _resolve(ctx: SessionContext, thread_id: str) -> str | None:
    """Returns a refusal instead of raising it, since the reply or commit has already succeeded."""
    try:
        await ctx.repo.reviews.resolve(thread_id)
    except NoAccess:
        raise
    except (Refused, NotFound) as error:
        return f"GitHub did not resolve a thread: {error}"
    return None
