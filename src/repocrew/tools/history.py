"""Reading the history of the code: commits, their changes, and who last changed a line."""

import asyncio
import codecs
import difflib
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated

from pydantic import StringConstraints

from repocrew.context.arguments import Number
from repocrew.context.errors import ToolError
from repocrew.context.rendering import prose
from repocrew.context.session import SessionContext
from repocrew.github import DiffEntry
from repocrew.text.incoming import as_data, visible_code
from repocrew.text.outgoing import clip_middle
from repocrew.tools.tool import tool
from repocrew.workspace.display import escaped, is_binary
from repocrew.workspace.paths import clean_file_path, clean_path
from repocrew.workspace.workspace import Workspace

PATCH_BYTES = 20_000
MAX_BLAMED_LINES = 200

ShortSha = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[0-9a-fA-F]{7,40}$")]


@tool()
async def list_commits(ctx: SessionContext, path: str = "") -> str:
    """The newest commits of the code you see; with `path`, those that touch it."""
    if ctx.workspace.base is None:
        return "The repository is empty."
    lines = []
    for each in await ctx.repo.git.commits(ctx.workspace.base, path=clean_path(path) or None):
        subject = await prose(each.message.partition("\n")[0])
        lines.append(f"{each.sha[:12]} {str(each.date or '')[:10]} {each.author_name}: {subject}")
    return as_data("commits", visible_code("\n".join(lines))) if lines else "No commit touches it."


@tool()
async def get_commit(ctx: SessionContext, sha: ShortSha, path: str = "") -> str:
    """A commit's message and diff. `path` narrows the diff to one file."""
    commit = await ctx.repo.history.commit(sha.lower())
    if not await _is_ours(ctx, commit.sha):
        raise ToolError(f"{sha} is in the history of neither your code nor its base branch.")
    files = [file for file in commit.files if not path or file.filename == clean_file_path(path)]
    if path and not files:
        raise ToolError(f"That commit does not change {path}.")
    # A hook that guards files can judge a call only if the call names its file.
    is_guarded = not path and bool(ctx.agent.hooks_for("PreToolUse", "read_file"))
    changes = _changes(files, room=0 if is_guarded else PATCH_BYTES)
    return as_data(
        "commit",
        f"{clip_middle(await prose(commit.message), 3_000)}\n\n{visible_code(changes)}",
        sha=commit.sha,
        author=commit.author_name,
        date=commit.date and commit.date.date(),
        parents=" ".join(parent[:12] for parent in commit.parents) or None,
    )


async def _is_ours(ctx: SessionContext, sha: str) -> bool:
    """GitHub also serves the commits of every fork, which anyone can write."""
    pull, merging = ctx.progress.pull, ctx.workspace.merging
    tips = [ctx.workspace.base, ctx.session.origin.commit, pull.base_sha if pull else None]
    for tip in dict.fromkeys([*tips, merging.theirs if merging else None]):
        if tip and await ctx.repo.git.is_ancestor(sha, tip):
            return True
    return False


def _changes(files: Sequence[DiffEntry], room: int) -> str:
    """Names every file, and shows as many patches as fit."""
    parts = []
    for file in files:
        renamed = f" from {file.previous_filename}" if file.previous_filename else ""
        heading = f"{file.filename} ({file.status}{renamed}, +{file.additions} -{file.deletions})"
        size = len((file.patch or "").encode())
        if file.patch and room and (size <= room or len(files) == 1):
            parts.append(f"{heading}\n{clip_middle(file.patch, room)}\n")
            room -= size
        else:
            parts.append(heading + (" [give `path` to see its diff]" if file.patch else ""))
    return "\n".join(parts)


@tool()
async def blame(
    ctx: SessionContext, path: str, start_line: Number = 1, end_line: Number | None = None
) -> str:
    """The commit that last changed each of up to 200 lines, numbered as in `read_file`."""
    path, base = clean_file_path(path), ctx.workspace.base
    content = await ctx.workspace.read_bytes(path)
    if content is None or is_binary(content):
        raise ToolError(f"{path} is not a text file of this repository.")
    lines = _lines(content)
    last = min(end_line or len(lines), len(lines), start_line + MAX_BLAMED_LINES - 1)
    if start_line > last:
        raise ToolError(f"That range is empty: {path} has {len(lines)} lines.")

    # The commit that last changed each committed line, by its number.
    commits: dict[int, str] = {}
    committed = Workspace(ctx.workspace.objects, base)
    original = await committed.read_bytes(path)
    if base and original:
        async with committed.tree() as tree:
            target = await tree.resolve(path) or path
        for each in await ctx.repo.history.blame(base, target):
            commit = f"{each.sha[:12]} {each.date:%Y-%m-%d} {each.author_name}: {each.subject}"
            commits |= dict.fromkeys(range(each.start_line, each.end_line + 1), commit)
    before = await asyncio.to_thread(_numbers_before, _lines(original or b""), lines)

    parts = []
    wanted = range(start_line, last + 1)
    for heading, numbers in groupby(wanted, lambda number: commits.get(before.get(number, 0))):
        parts.append(visible_code(heading or "Not committed yet"))
        parts += [f"{n}\t" + escaped(lines[n - 1][:400].removesuffix(b"\r")) for n in numbers]
    if last < min(end_line or len(lines), len(lines)):
        parts.append(f"[Continue with start_line={last + 1}.]")
    return as_data("blame", "\n".join(parts), path=path)


def _lines(content: bytes) -> list[bytes]:
    body = content.removeprefix(codecs.BOM_UTF8)
    return body.removesuffix(b"\n").split(b"\n") if body else []


def _numbers_before(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """For each line that the pending edits leave alone, its number in the committed file."""
    if old == new:
        return {number: number for number in range(1, len(new) + 1)}
    blocks = difflib.SequenceMatcher(None, old, new).get_matching_blocks()
    return {block.b + n: block.a + n for block in blocks for n in range(1, block.size + 1)}
