"""Commits and pull requests."""

from collections.abc import Awaitable, Callable
from typing import TypedDict

from repocrew.context.arguments import Prose, Title
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import mention_details, sanitize, sanitize_title, signed
from repocrew.context.session import SessionContext
from repocrew.github import NotFound
from repocrew.store import sessions, writes
from repocrew.text.outgoing import code_span
from repocrew.tools.tool import tool
from repocrew.workspace import commits

MAX_MESSAGE = 10_000
MAX_LISTED_COMMANDS = 20


class _Memory(TypedDict):
    remembered: str | None
    remember: Callable[[str], Awaitable[None]]


async def _memory(ctx: SessionContext) -> _Memory:
    """A commit's SHA is stored before the branch moves, so a repeated call can look for it."""
    write = ctx.outbox.intent("commit", None, ctx.call_id)
    earlier = await ctx.services.db.read(writes.find, write.key)

    async def remember(sha: str) -> None:
        await ctx.services.db.write(writes.replace, write.model_copy(update={"subject": sha}))

    return {"remembered": earlier.subject if earlier else None, "remember": remember}


async def _message(ctx: SessionContext, text: str) -> str:
    return (
        f"{(await sanitize(ctx, text, limit=MAX_MESSAGE)).strip()}\n\nAgent: {ctx.agent.handle}\n"
    )


async def _commit_to(ctx: SessionContext, branch: str, message: str) -> str:
    message = await _message(ctx, message)
    sha = await commits.commit(ctx.repo, ctx.workspace, branch, message, **await _memory(ctx))
    ctx.progress.commits.append(sha)
    return f"Committed {sha[:12]} to {branch}."


async def _edits_for(ctx: SessionContext, branch: str, message: str) -> str:
    await commits.check_committable(ctx.workspace)
    return f"To {branch}: {message.strip()}\n\n{await ctx.workspace.diff()}"


async def _head_branch(ctx: SessionContext) -> str:
    """The pull request's own branch, if an agent may write there."""
    branch = ctx.pull.head_ref
    if ctx.progress.needs_pull or ctx.progress.opened_pull:
        raise ToolError(f"Your work is on {ctx.progress.branch}; go on there with `commit`.")
    if branch == ctx.session.repository.default_branch:
        raise ToolError(f"{branch} is the default branch, which agents never write to.")
    try:
        found = await ctx.repo.git.branch(branch)
    except NotFound:
        raise ToolError(f"{branch} has been deleted, so there is nothing to write to.") from None
    # A ruleset often covers every branch and only asks for signatures, so GitHub decides on those.
    if found.protected and found.has_protection_rule and not ctx.session.origin.own_pull:
        raise ToolError(f"{branch} is a protected branch, which agents never write to.")
    return branch


async def _working_branch(ctx: SessionContext) -> str:
    return await _head_branch(ctx) if ctx.session.origin.own_pull else ctx.progress.branch


async def _preview_commit(ctx: SessionContext, message: str) -> str:
    return await _edits_for(ctx, await _working_branch(ctx), message)


@tool(preview=_preview_commit)
async def commit(ctx: SessionContext, message: Prose) -> str:
    """Commit all pending edits to your working branch."""
    outcome = await _commit_to(ctx, await _working_branch(ctx), message)
    ctx.progress.needs_pull = not (ctx.session.origin.own_pull or ctx.progress.opened_pull)
    return outcome


async def _preview_fix(ctx: SessionContext, message: str) -> str:
    return await _edits_for(ctx, await _head_branch(ctx), message)


@tool(preview=_preview_fix)
async def push_fix(ctx: SessionContext, message: Prose) -> str:
    """Commit all pending edits onto this pull request's own branch."""
    return await _commit_to(ctx, await _head_branch(ctx), message)


async def _preview_merge(ctx: SessionContext) -> str:
    branch, base = await _head_branch(ctx), ctx.pull.base_ref
    diff = await commits.preview_merge(ctx.repo, ctx.workspace, branch, base)
    return f"Merge {base} into {branch}\n\n{diff}"


@tool(preview=_preview_merge)
async def merge_base(ctx: SessionContext) -> str:
    """Merge the base branch into this pull request's own branch."""
    branch, base = await _head_branch(ctx), ctx.pull.base_ref
    message = await _message(ctx, f"Merge {base} into {branch}")
    memory = await _memory(ctx)
    sha = await commits.merge_base(ctx.repo, ctx.workspace, branch, base, message, **memory)
    if sha is None:
        return f"{branch} already has all of {base}."
    ctx.progress.commits.append(sha)
    return f"Merged {base} into {branch} as {sha[:12]}."


async def _preview_pull(ctx: SessionContext, title: str, body: str) -> str:
    progress = ctx.progress
    if number := ctx.session.number if ctx.session.origin.own_pull else progress.opened_pull:
        raise ToolError(f"Pull request #{number} is open already, and your commits go to it.")
    if not progress.needs_pull:
        raise ToolError("There is no commit to propose. Call `commit` first.")
    return f"From {progress.branch} into {progress.cut_from}\n\n# {title}\n\n{body}"


@tool(preview=_preview_pull)
async def open_pull_request(ctx: SessionContext, title: Title, body: str = "") -> str:
    """Open a pull request for your commits. The closing reference to the issue is added for you."""
    await _preview_pull(ctx, title, body)
    head, base = ctx.progress.branch, ctx.progress.cut_from
    details = await mention_details(body)
    write = ctx.outbox.intent("pull_request", None, subject=head, details=details)
    title = sanitize_title(ctx, title)
    parts = [await sanitize(ctx, body, limit=40_000), _reference(ctx), _commands_run(ctx)]
    text = signed(ctx, "\n\n".join(filter(None, parts)))
    posted = await ctx.outbox.once(
        write, lambda intent: ctx.repo.pulls.create(title, text, intent, head=head, base=base)
    )
    await ctx.services.db.write(sessions.update, ctx.session.id, opened_pull=posted.number)
    ctx.progress.opened_pull, ctx.progress.needs_pull = posted.number, False
    return f"Opened pull request #{posted.number}: {posted.url}"


def _reference(ctx: SessionContext) -> str:
    if (item := ctx.session.origin.event.item) is None:
        return ""
    return f"For #{item.number}." if item.is_pull else f"Closes #{item.number}"


def _commands_run(ctx: SessionContext) -> str:
    if commands := ctx.progress.commands[-MAX_LISTED_COMMANDS:]:
        return "Commands run:\n\n" + "\n".join(f"- {line}" for line in commands)
    why = "" if ctx.commands_off is None else f" ({code_span(ctx.commands_off)})"
    return f"No commands were run{why}, so nothing here has been tested."
