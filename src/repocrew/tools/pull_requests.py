"""Opening the agent's pull request, keeping its description current, and answering its reviews."""

import re
from collections.abc import Sequence

from repocrew.context.arguments import Prose, Title
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import mention_details, sanitize, sanitize_title, signed
from repocrew.context.own_work import own_pull_number
from repocrew.context.session import SessionContext
from repocrew.github import NoAccess, NotFound, Refused, Thread
from repocrew.github.markers import with_marker
from repocrew.store import sessions, writes
from repocrew.store.models import Reply
from repocrew.store.writes import Write
from repocrew.text.outgoing import code_span
from repocrew.tools.tool import tool
from repocrew.triggers.events import Item
from repocrew.workspace.pull_template import missing_sections, pull_template
from repocrew.workspace.workspace import Workspace

MAX_BODY = 40_000
MAX_LISTED_COMMANDS = 20
MAX_THREAD_REPLIES = 50

_COMMANDS_RUN = "Commands run:"
# A model that edits the description it read sends back what we had added to it.
_OUR_ADDITIONS = re.compile(
    rf"\A(?:<img [^>\n]*> )?<b>[^<\n]*</b>\n\n"
    rf"|\n\n(?:{_COMMANDS_RUN}\n\n- `|No commands were run).*",
    re.DOTALL,
)


async def _preview_open(ctx: SessionContext, title: str, body: str) -> str:
    progress = ctx.progress
    if number := own_pull_number(ctx):
        raise ToolError(f"Pull request #{number} is open already, and your commits go to it.")
    if not progress.needs_pull:
        raise ToolError("There is no commit to propose. Call `commit` first.")
    return f"From {progress.branch} into {progress.cut_from}\n\n# {title}\n\n{body}"


@tool(preview=_preview_open)
async def open_pull_request(ctx: SessionContext, title: Title, body: str = "") -> str:
    """Open a pull request for your commits. The closing reference to the issue is added for you."""
    await _preview_open(ctx, title, body)
    head, base = ctx.progress.branch, ctx.progress.cut_from
    details = await mention_details(body)
    write = ctx.outbox.intent("pull_request", None, subject=head, details=details)
    title = sanitize_title(ctx, title)
    text = await _description(ctx, body, ctx.session.origin.event.item, earlier_commands=[])
    advice = await _template_advice(ctx, body)
    posted = await ctx.outbox.once(
        write, lambda intent: ctx.repo.pulls.create(title, text, intent, head=head, base=base)
    )
    await ctx.services.db.write(sessions.update, ctx.session.id, opened_pull=posted.number)
    ctx.progress.opened_pull, ctx.progress.needs_pull = posted.number, False
    return f"Opened pull request #{posted.number}: {posted.url}{advice}"


def _pull_to_update(ctx: SessionContext, title: str | None, body: str | None) -> int:
    if (number := own_pull_number(ctx)) is None:
        raise ToolError("This is only for a pull request that you opened, and you have none here.")
    if not (title or body):
        raise ToolError("Give a new `title`, a new `body`, or both.")
    return number


async def _preview_update(ctx: SessionContext, title: str | None, body: str | None) -> str:
    parts = [f"Update #{_pull_to_update(ctx, title, body)}", title and f"# {title}", body]
    return "\n\n".join(filter(None, parts))


@tool(preview=_preview_update)
async def update_pull_request(
    ctx: SessionContext, title: Title | None = None, body: Prose | None = None
) -> str:
    """Replace the title or the whole body of your pull request, once commits have outdated it.

    The closing reference and the list of commands are kept for you.
    """
    number = _pull_to_update(ctx, title, body)
    text, advice = None, ""
    if body:
        history = await ctx.services.db.read(sessions.on_item, ctx.repo.id, number)
        opener = next((each for each in history if each.opened_pull == number), None)
        earlier = [
            line
            for each in history
            if each.agent == ctx.agent.handle and each.id != ctx.session.id
            for line in each.progress.commands
        ]
        item = opener.origin.event.item if opener else None
        text = await _description(ctx, _OUR_ADDITIONS.sub("", body), item, earlier)
        if marker := (await ctx.repo.pulls.get(number)).marker(ctx.bot_login):
            text = with_marker(text, marker)
        advice = await _template_advice(ctx, body)
    await ctx.repo.pulls.update(number, title=title and sanitize_title(ctx, title), body=text)
    return f"Updated pull request #{number}.{advice}"


async def _description(
    ctx: SessionContext, body: str, item: Item | None, earlier_commands: Sequence[str]
) -> str:
    """The model's text, then what the pull request is for and what was run to test it."""
    text = await sanitize(ctx, body, limit=MAX_BODY)
    parts = [text]
    if item:
        reference = f"For #{item.number}." if item.is_pull else f"Closes #{item.number}"
        parts += [] if reference in text.splitlines() else [reference]
    if commands := [*earlier_commands, *ctx.progress.commands][-MAX_LISTED_COMMANDS:]:
        parts += [_COMMANDS_RUN, "\n".join(f"- {line}" for line in commands)]
        if ctx.progress.commits and not ctx.progress.commands:
            parts.append("No commands were run for the latest commits.")
    else:
        why = "" if ctx.commands_off is None else f" ({code_span(ctx.commands_off)})"
        parts.append(f"No commands were run{why}, so nothing here has been tested.")
    return signed(ctx, "\n\n".join(filter(None, parts)))


async def _template_advice(ctx: SessionContext, body: str) -> str:
    template = await pull_template(Workspace(ctx.workspace.objects, ctx.session.origin.commit))
    if missing := missing_sections(template or "", body):
        return (
            f"\nIts body lacks these sections of the repository's template: {'; '.join(missing)}. "
            "If they apply, add them with `update_pull_request`."
        )
    return ""


async def _find_thread(ctx: SessionContext, thread_id: str) -> tuple[int, Thread]:
    """The pull request's number, and the thread."""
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
    ids = ", ".join(still_open[:MAX_THREAD_REPLIES]) or "none"
    raise ToolError(f"There is no such thread. The `thread_id`s of the open ones: {ids}.")


async def _reply(ctx: SessionContext, number: int, thread: Thread, body: str) -> Write:
    identity = ctx.progress.instruction, thread.id, body.strip()
    write = ctx.outbox.intent("thread_reply", number, *identity)
    made = await ctx.services.db.read(writes.keys_of, ctx.session.id, write.kind)
    if write.key not in made and len(made) >= MAX_THREAD_REPLIES:
        raise ToolError(f"A session may make {MAX_THREAD_REPLIES} replies, and this one has.")
    return write


async def _preview_reply(ctx: SessionContext, thread_id: str, body: str, resolve: bool) -> str:
    number, thread = await _find_thread(ctx, thread_id)
    await _reply(ctx, number, thread, body)
    return f"In the thread on {thread.path} of #{number}{', resolving it' * resolve}:\n\n{body}"


@tool(preview=_preview_reply)
async def reply_to_thread(
    ctx: SessionContext, thread_id: Prose, body: Prose, resolve: bool = False
) -> str:
    """Answer a review thread in that thread. Set `resolve` only if you fixed what it asks for."""
    number, thread = await _find_thread(ctx, thread_id)
    write = await _reply(ctx, number, thread, body)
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
    """Gives a refusal as text, since the reply or the commit before it has been made."""
    try:
        await ctx.repo.reviews.resolve(thread_id)
    except NoAccess:
        raise
    except (Refused, NotFound) as error:
        return f"GitHub did not resolve a thread: {error}"
    return None
