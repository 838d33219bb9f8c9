"""Commits and merges."""

from collections.abc import Awaitable, Callable
from typing import TypedDict

from repocrew.agents.toolset import EDITING
from repocrew.context.arguments import Prose
from repocrew.context.errors import ToolError
from repocrew.context.own_work import is_on_own_pull, own_pull_number
from repocrew.context.session import SessionContext
from repocrew.github import NotFound, PullRequest
from repocrew.store import writes
from repocrew.text.line_breaks import with_line_breaks
from repocrew.tools.pull_requests import resolve_fixed_threads
from repocrew.tools.tool import tool
from repocrew.workspace import commits
from repocrew.workspace.merging import resolution
from repocrew.workspace.workflow_files import WorkflowsRefused

MAX_MESSAGE = 10_000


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


def _message(ctx: SessionContext, text: str) -> str:
    """A commit message is not Markdown and notifies nobody, so it is not defused."""
    if len(text) > MAX_MESSAGE:
        raise ToolError(f"A commit message may have {MAX_MESSAGE:,} characters at most.")
    return f"{with_line_breaks(text).strip()}\n\nAgent: {ctx.agent.handle}\n"


async def _commit_to(ctx: SessionContext, branch: str, message: str) -> str:
    message = _message(ctx, message)
    try:
        sha = await _commit_or_cut_anew(ctx, branch, message)
    except WorkflowsRefused as error:
        # Only a maintainer can fix this, and the model may not pass it on.
        ctx.progress.note(str(error))
        raise
    await resolve_fixed_threads(ctx)
    ctx.progress.commits.append(sha)
    return f"Committed {sha[:12]} to {branch}."


async def _commit_or_cut_anew(ctx: SessionContext, branch: str, message: str) -> str:
    """If the workflows changed during the session, a new branch must start from a newer commit."""
    repo, workspace = ctx.repo, ctx.workspace
    try:
        return await commits.commit(repo, workspace, branch, message, **await _memory(ctx))
    except WorkflowsRefused:
        is_new = branch == ctx.progress.branch and await repo.git.head(branch) is None
        tip = await repo.git.head(ctx.progress.cut_from) if is_new else None
        if tip is None or tip == workspace.base:
            raise
    await commits.catch_up(repo, workspace, ctx.progress.cut_from, tip)
    return await commits.commit(repo, workspace, branch, message, **await _memory(ctx))


async def _edits_for(ctx: SessionContext, branch: str, message: str) -> str:
    await commits.check_committable(ctx.workspace)
    heading = f"To {branch}: {message.strip()}"
    if merging := ctx.workspace.merging:
        what = f"This merges {merging.theirs[:12]}. The diff shows how the conflicts are resolved."
        return f"{heading}\n\n{what}\n\n{await resolution(ctx.workspace)}"
    return f"{heading}\n\n{await ctx.workspace.diff()}"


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
    # A commit to a pull request that was merged meanwhile would pass for delivered work. A session
    # without a handover has only just opened its own, which GitHub's API may not show yet.
    if ctx.progress.handover and (number := own_pull_number(ctx)):
        await _open_pull(ctx, number)
    return await _head_branch(ctx) if is_on_own_pull(ctx) else ctx.progress.branch


async def _open_pull(ctx: SessionContext, number: int) -> PullRequest:
    pull = await ctx.repo.pulls.get(number)
    if pull.state != "open":
        raise ToolError(f"#{number} was merged or closed meanwhile, so it takes no more commits.")
    return pull


async def _preview_commit(ctx: SessionContext, message: str) -> str:
    return await _edits_for(ctx, await _working_branch(ctx), message)


@tool(preview=_preview_commit)
async def commit(ctx: SessionContext, message: Prose) -> str:
    """Commit all pending edits to your working branch."""
    outcome = await _commit_to(ctx, await _working_branch(ctx), message)
    ctx.progress.needs_pull = own_pull_number(ctx) is None
    return outcome


async def _preview_fix(ctx: SessionContext, message: str) -> str:
    return await _edits_for(ctx, await _head_branch(ctx), message)


@tool(preview=_preview_fix)
async def push_fix(ctx: SessionContext, message: Prose) -> str:
    """Commit all pending edits onto this pull request's own branch."""
    return await _commit_to(ctx, await _head_branch(ctx), message)


async def _branches_to_merge(ctx: SessionContext) -> tuple[str, str]:
    """The branch of the pull request, and its base."""
    if number := ctx.progress.opened_pull:
        return ctx.progress.branch, (await _open_pull(ctx, number)).base.ref
    if ctx.progress.pull is None:
        raise ToolError("You have no pull request yet, so there is nothing to merge into.")
    return await _head_branch(ctx), ctx.pull.base_ref


def _may_resolve(ctx: SessionContext) -> bool:
    granted = ctx.agent.granted_tools
    return bool(granted & EDITING and granted & {"commit", "push_fix"})


async def _preview_merge(ctx: SessionContext, abort: bool) -> str:
    if abort:
        return "Give up the pending merge, and drop the pending edits."
    branch, base = await _branches_to_merge(ctx)
    diff = await commits.preview_merge(
        ctx.repo, ctx.workspace, branch, base, may_resolve=_may_resolve(ctx)
    )
    return f"Merge {base} into {branch}\n\n{diff}"


@tool(preview=_preview_merge)
async def merge_base(ctx: SessionContext, abort: bool = False) -> str:
    """Merge the base branch into the pull request's branch.

    Conflicts become pending edits with markers: resolve them, then commit. `abort` gives such a
    merge up, with all pending edits.
    """
    workspace = ctx.workspace
    if abort:
        if workspace.merging is None:
            raise ToolError("No merge is pending.")
        workspace.merging, workspace.edits = None, {}
        return "The merge is given up, and no edit is pending."
    branch, base = await _branches_to_merge(ctx)
    message = _message(ctx, f"Merge {base} into {branch}")
    memory = await _memory(ctx)
    sha = await commits.merge_base(
        ctx.repo, workspace, branch, base, message, may_resolve=_may_resolve(ctx), **memory
    )
    if sha is None:
        return f"{branch} already has all of {base}."
    ctx.progress.commits.append(sha)
    return f"Merged {base} into {branch} as {sha[:12]}."
