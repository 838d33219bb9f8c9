"""The pull request's diff, at any size, and which of its files the model has seen."""

import asyncio
from collections.abc import Collection

from repocrew import github
from repocrew.context.session import SessionContext
from repocrew.workspace import comparing
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff

EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


async def pull_diff(ctx: SessionContext) -> PullDiff:
    if ctx.diff is None:
        ctx.diff = await asyncio.to_thread(PullDiff, await _changed_files(ctx))
    return ctx.diff


async def _changed_files(ctx: SessionContext) -> list[ChangedFile]:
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


def _changed_file(file: github.DiffEntry) -> ChangedFile:
    # GitHub gives no patch for an empty file either, but that one is not left unread.
    patch = file.patch or ("" if file.sha == EMPTY_BLOB else None)
    return ChangedFile(file.filename, file.previous_filename, file.status, patch)


async def fork_point(ctx: SessionContext) -> str:
    return (await ctx.repo.git.compare(ctx.pull.base_sha, ctx.pull.head_sha)).merge_base


async def _files_from_git(ctx: SessionContext) -> list[ChangedFile]:
    objects = ctx.workspace.objects
    return await comparing.changed_files(objects, await fork_point(ctx), ctx.pull.head_sha)


def mark_read(ctx: SessionContext, paths: Collection[str]) -> None:
    seen = set(paths)
    ctx.progress.unread_files = [path for path in ctx.progress.unread_files if path not in seen]
