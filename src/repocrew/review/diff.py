"""The pull request's diff, at any size, and which of its files the model has seen."""

import asyncio
import re
import uuid
from collections.abc import Collection

from repocrew import github
from repocrew.context.rules import repository_rules
from repocrew.context.session import SessionContext
from repocrew.review.skipping import skipped_files
from repocrew.text.digest import digest
from repocrew.workspace import comparing
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff
from repocrew.workspace.pull_head import PullHead

EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_HUNK_HEADER = re.compile(r"(?m)^@@ .*")


async def pull_diff(ctx: SessionContext) -> PullDiff:
    if ctx.diff is None:
        ctx.diff = await asyncio.to_thread(PullDiff, *await _files_and_merge_base(ctx))
    return ctx.diff


async def pull_head(ctx: SessionContext) -> PullHead:
    if ctx.head is None:
        ctx.head = PullHead(ctx.workspace.objects, ctx.pull.head_sha, await pull_diff(ctx))
    return ctx.head


async def skipped_in(ctx: SessionContext) -> dict[str, str]:
    """The reason for each changed file that is not reviewed."""
    if ctx.skipped is None:
        diff, rules = await asyncio.gather(pull_diff(ctx), repository_rules(ctx))
        ignore = ctx.agent.review.ignore
        ctx.skipped = await asyncio.to_thread(skipped_files, diff.files, rules, ignore)
    return ctx.skipped


async def _files_and_merge_base(ctx: SessionContext) -> tuple[list[ChangedFile], str | None]:
    pull = ctx.pull
    try:
        changes = await ctx.repo.pulls.changes(
            ctx.item.number, pull.base_sha, pull.head_sha, pull.changed_files
        )
    except github.HeadMoved:
        return await _files_from_git(ctx), None
    files = [_changed_file(file) for file in changes.files]
    if changes.incomplete:
        listed = {file.path for file in files}
        files += [file for file in await _files_from_git(ctx) if file.path not in listed]
    return files, changes.merge_base


def _changed_file(file: github.DiffEntry) -> ChangedFile:
    # A missing patch marks a file as unread, but an empty file has nothing to read.
    patch = file.patch or ("" if file.sha == EMPTY_BLOB else None)
    return ChangedFile(file.filename, file.previous_filename, file.status, patch, sha=file.sha)


async def fork_point(ctx: SessionContext) -> str:
    if ctx.diff and ctx.diff.merge_base:
        return ctx.diff.merge_base
    return await ctx.repo.git.merge_base(ctx.pull.base_sha, ctx.pull.head_sha)


async def _files_from_git(ctx: SessionContext) -> list[ChangedFile]:
    objects = ctx.workspace.objects
    return await comparing.changed_files(objects, await fork_point(ctx), ctx.pull.head_sha)


def mark_read(ctx: SessionContext, paths: Collection[str]) -> None:
    """Does nothing inside a pass, which may still fail. Its files are marked once it submits."""
    if not ctx.conversation:
        seen = set(paths)
        ctx.progress.unread_files = [path for path in ctx.progress.unread_files if path not in seen]


def fingerprints(diff: PullDiff) -> dict[str, str]:
    """For each file, a digest of its change that stays the same if the lines only move."""
    return {file.path: _fingerprint(file) for file in diff.files}


def _fingerprint(file: ChangedFile) -> str:
    # Without a patch or a SHA, nothing shows that the change is the same.
    change = _HUNK_HEADER.sub("@@", file.patch or "") or file.sha or uuid.uuid4().hex
    return digest(file.previous_path, file.status, change)
