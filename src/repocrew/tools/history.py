"""Reading the history of the code: commits, their changes, and who last changed a line."""

from collections.abc import Sequence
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
from repocrew.workspace.blame import blame_lines
from repocrew.workspace.paths import clean_file_path, clean_path

PATCH_BYTES = 20_000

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
    if not await _is_in_history(ctx, commit.sha):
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


async def _is_in_history(ctx: SessionContext, sha: str) -> bool:
    """GitHub also serves the commits of every fork, so a SHA alone could name a stranger's text."""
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
    path = clean_file_path(path)
    text = await blame_lines(ctx.repo, ctx.workspace, path, start_line, end_line)
    return as_data("blame", text, path=path)
