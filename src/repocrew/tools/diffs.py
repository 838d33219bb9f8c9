"""The pull request's diff, at any size, and which of its files the model has seen."""

import asyncio
from collections.abc import Collection

from repocrew import github
from repocrew.text.incoming import as_data
from repocrew.tools.arguments import Number
from repocrew.tools.context import Context
from repocrew.tools.tool import tool
from repocrew.workspace import comparing
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff

PAGE_BYTES = 28_000
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


async def pull_diff(ctx: Context) -> PullDiff:
    if ctx.diff is None:
        ctx.diff = await asyncio.to_thread(PullDiff, await _changed_files(ctx))
    return ctx.diff


async def _changed_files(ctx: Context) -> list[ChangedFile]:
    pull = ctx.pull
    try:
        changes = await ctx.repo.pulls.changes(
            ctx.item.number, pull.base_sha, pull.head_sha, pull.changed_files
        )
    except github.HeadMoved:
        return await _files_from_git(ctx)
    files = [_changed_file(file) for file in changes.files]
    if changes.incomplete:
        listed = {file.path for file in files}
        files += [file for file in await _files_from_git(ctx) if file.path not in listed]
    return files


def _changed_file(file: github.ChangedFile) -> ChangedFile:
    # GitHub gives no patch for an empty file either, but that one is not left unread.
    patch = file.patch or ("" if file.sha == EMPTY_BLOB else None)
    return ChangedFile(file.filename, file.previous_filename, file.status, patch)


async def fork_point(ctx: Context) -> str:
    return (await ctx.repo.git.compare(ctx.pull.base_sha, ctx.pull.head_sha)).merge_base


async def _files_from_git(ctx: Context) -> list[ChangedFile]:
    objects = ctx.workspace.objects
    return await comparing.changed_files(objects, await fork_point(ctx), ctx.pull.head_sha)


def mark_read(ctx: Context, paths: Collection[str]) -> None:
    seen = set(paths)
    ctx.progress.unread_files = [path for path in ctx.progress.unread_files if path not in seen]


@tool("read")
async def get_diff(ctx: Context, path: str = "", page: Number = 1) -> str:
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


TOOLS = (get_diff,)
