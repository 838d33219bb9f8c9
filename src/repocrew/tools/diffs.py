"""Reading a diff."""

import asyncio

from repocrew.context.arguments import Number
from repocrew.context.session import SessionContext
from repocrew.review.diff import fork_point, mark_read, pull_diff
from repocrew.text.incoming import as_data
from repocrew.tools.tool import tool
from repocrew.workspace import comparing
from repocrew.workspace.pull_diff import PullDiff

PAGE_BYTES = 28_000


@tool()
async def get_diff(ctx: SessionContext, path: str = "", page: Number = 1) -> str:
    """The pull request's diff, in pages; `path` narrows it. Elsewhere, your pending edits."""
    if not ctx.progress.pull:
        return as_data("diff", await ctx.workspace.diff(path) or "There are no pending edits.")
    diff = await pull_diff(ctx)
    if (file := diff.file(path)) and file.patch is None:
        commits = await fork_point(ctx), ctx.pull.head_sha
        diff = PullDiff([await comparing.with_patch(ctx.workspace.objects, *commits, file)])
    found = await asyncio.to_thread(diff.page, PAGE_BYTES, page, path)
    mark_read(ctx, found.shown + found.ended)
    return f"{as_data('diff', found.text)}\nPage {found.number} of {found.pages}."
