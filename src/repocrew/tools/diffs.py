"""Reading a diff."""

import asyncio

from repocrew.context.arguments import Number
from repocrew.context.own_work import base_of_change
from repocrew.context.session import SessionContext
from repocrew.review.diff import fork_point, mark_read, pull_diff
from repocrew.text.incoming import as_data
from repocrew.tools.tool import tool
from repocrew.workspace import comparing
from repocrew.workspace.paths import clean_path
from repocrew.workspace.pull_diff import PullDiff

PAGE_BYTES = 28_000


@tool()
async def get_diff(ctx: SessionContext, path: str = "", page: Number = 1) -> str:
    """The whole change, with your commits and pending edits, in pages. `path` narrows it."""
    if _differs_from_github(ctx) and (base := await base_of_change(ctx)):
        diff = PullDiff(await comparing.changes_since(ctx.workspace, base, clean_path(path)))
        return await _page(ctx, diff, path, page)
    if not ctx.progress.pull:
        return as_data("diff", await ctx.workspace.diff(path) or "There are no pending edits.")
    diff = await pull_diff(ctx)
    if (file := diff.file(path)) and file.patch is None:
        commits = await fork_point(ctx), ctx.pull.head_sha
        diff = PullDiff([await comparing.with_patch(ctx.workspace.objects, *commits, file)])
    return await _page(ctx, diff, path, page)


def _differs_from_github(ctx: SessionContext) -> bool:
    """Whether the change is more than the diff of the pull request that the session began on."""
    progress, workspace = ctx.progress, ctx.workspace
    if ctx.session.origin.event.action == "merged":
        # The session works from the base branch, which already has the pull request's change.
        return workspace.has_pending_work or bool(progress.commits)
    if progress.pull:
        return workspace.has_pending_work or workspace.base != progress.pull.head_sha
    return bool(progress.needs_pull or progress.opened_pull)


async def _page(ctx: SessionContext, diff: PullDiff, path: str, page: int) -> str:
    found = await asyncio.to_thread(diff.page, PAGE_BYTES, page, path)
    mark_read(ctx, found.shown + found.ended)
    return f"{as_data('diff', found.text)}\nPage {found.number} of {found.pages}."
