"""Commits and merges."""

from repocrew.agents.toolset import EDITING
from repocrew.context.arguments import Prose
from repocrew.context.errors import ToolError
from repocrew.context.own_work import (
    branches_to_merge,
    own_pull_number,
    pull_branch,
    working_branch,
)
from repocrew.context.session import SessionContext
from repocrew.store import writes
from repocrew.text.line_breaks import with_line_breaks
from repocrew.tools.threads import resolve_fixed_threads
from repocrew.tools.tool import tool
from repocrew.workspace import commits
from repocrew.workspace.commits import CommitIntent
from repocrew.workspace.merging import resolution
from repocrew.workspace.workflow_files import WorkflowsRefused

MAX_MESSAGE = 10_000


async def _intent(ctx: SessionContext) -> CommitIntent:
    write = ctx.outbox.intent("commit", None, ctx.call_id)
    earlier = await ctx.services.db.read(writes.find, write.key)

    async def store(sha: str) -> None:
        await ctx.services.db.write(writes.replace, write.model_copy(update={"subject": sha}))

    return CommitIntent(earlier.subject if earlier else None, store)


def _message(ctx: SessionContext, text: str) -> str:
    """A commit message is not Markdown and notifies nobody, so it is not defused."""
    if len(text) > MAX_MESSAGE:
        raise ToolError(f"A commit message may have {MAX_MESSAGE:,} characters at most.")
    return f"{with_line_breaks(text).strip()}\n\nAgent: {ctx.agent.handle}\n"


async def _commit_to(ctx: SessionContext, branch: str, message: str) -> str:
    message = _message(ctx, message)
    try:
        sha = await _commit_or_rebase(ctx, branch, message)
    except WorkflowsRefused as error:
        # Only a maintainer can fix this, and the model may not pass it on.
        ctx.progress.note(str(error))
        raise
    await resolve_fixed_threads(ctx)
    ctx.progress.commits.append(sha)
    return f"Committed {sha[:12]} to {branch}."


async def _commit_or_rebase(ctx: SessionContext, branch: str, message: str) -> str:
    """GitHub refuses a new branch whose workflow files are outdated, so this rebases it once."""
    repo, workspace = ctx.repo, ctx.workspace
    try:
        return await commits.commit(repo, workspace, branch, message, await _intent(ctx))
    except WorkflowsRefused:
        is_new = branch == ctx.progress.branch and await repo.git.head(branch) is None
        tip = await repo.git.head(ctx.progress.cut_from) if is_new else None
        if tip is None or tip == workspace.base:
            raise
    await commits.catch_up(repo, workspace, ctx.progress.cut_from, tip)
    return await commits.commit(repo, workspace, branch, message, await _intent(ctx))


async def _preview_edits(ctx: SessionContext, branch: str, message: str) -> str:
    await commits.check_committable(ctx.workspace)
    heading = f"To {branch}: {message.strip()}"
    if merging := ctx.workspace.merging:
        what = f"This merges {merging.theirs[:12]}. The diff shows how the conflicts are resolved."
        return f"{heading}\n\n{what}\n\n{await resolution(ctx.workspace)}"
    return f"{heading}\n\n{await ctx.workspace.diff()}"


async def _preview_commit(ctx: SessionContext, message: str) -> str:
    return await _preview_edits(ctx, await working_branch(ctx), message)


@tool(preview=_preview_commit)
async def commit(ctx: SessionContext, message: Prose) -> str:
    """Commit all pending edits to your working branch."""
    outcome = await _commit_to(ctx, await working_branch(ctx), message)
    ctx.progress.needs_pull = own_pull_number(ctx) is None
    return outcome


async def _preview_fix(ctx: SessionContext, message: str) -> str:
    return await _preview_edits(ctx, await pull_branch(ctx), message)


@tool(preview=_preview_fix)
async def push_fix(ctx: SessionContext, message: Prose) -> str:
    """Commit all pending edits onto this pull request's own branch."""
    return await _commit_to(ctx, await pull_branch(ctx), message)


def _may_resolve(ctx: SessionContext) -> bool:
    granted = ctx.agent.granted_tools
    return bool(granted & EDITING and granted & {"commit", "push_fix"})


async def _preview_merge(ctx: SessionContext, abort: bool) -> str:
    if abort:
        return "Give up the pending merge, and drop the pending edits."
    branch, base = await branches_to_merge(ctx)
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
        # The edits that were to fix these threads are gone.
        ctx.progress.threads_to_resolve = []
        return "The merge is given up, and no edit is pending."
    branch, base = await branches_to_merge(ctx)
    message = _message(ctx, f"Merge {base} into {branch}")
    intent = await _intent(ctx)
    sha = await commits.merge_base_branch(
        ctx.repo, workspace, branch, base, message, intent, may_resolve=_may_resolve(ctx)
    )
    if sha is None:
        return f"{branch} already has all of {base}."
    ctx.progress.commits.append(sha)
    return f"Merged {base} into {branch} as {sha[:12]}."
