"""Places a review comment in a diff, and moves it along when the head commit changes."""

from dataclasses import replace
from typing import Literal

from repocrew.simulator.diffs import Diff, FileDiff, Row
from repocrew.simulator.errors import unprocessable
from repocrew.simulator.routing import Form, NonBlank
from repocrew.simulator.state import CommentAnchor, SimPull

Side = Literal["LEFT", "RIGHT"]


class NewInlineComment(Form):
    path: str
    body: NonBlank
    line: int = 0
    side: Side = "RIGHT"
    start_line: int = 0
    start_side: Side = "RIGHT"
    position: int = 0


async def diff_at(pull: SimPull, commit_id: str) -> Diff:
    """The pull request's diff at one of its current or former commits."""
    comparison, git = pull.comparison, pull.repo.git
    if commit_id == comparison.head_sha:
        return comparison.diff
    known = await git.find(commit_id, "commit") == commit_id
    merge_base = await git.merge_base(comparison.base_sha, commit_id) if known else None
    if merge_base is None or merge_base == commit_id:
        raise unprocessable("The commitOID is not part of the pull request")
    return await git.diff(merge_base, commit_id)


def changed_file(diff: Diff, path: str) -> FileDiff:
    if path not in diff.files:
        raise unprocessable("Path could not be resolved")
    return diff.files[path]


def anchor(diff: Diff, commit_id: str, comment: NewInlineComment) -> CommentAnchor:
    file = changed_file(diff, comment.path)
    side, end = _end(file, comment)
    line = end.old if side == "LEFT" else end.new
    hunk = file.hunk_through(end)
    placed = CommentAnchor(commit_id, file.path, line, side, position=end.position, diff_hunk=hunk)
    if not comment.given("start_line"):
        return placed
    start_side = comment.start_side if comment.given("start_side") else side
    start = file.row(start_side, comment.start_line)
    if start is None or start.hunk != end.hunk:
        raise unprocessable(
            "Pull request review thread start line must be part of the same hunk as the line."
        )
    if start.position >= end.position:
        raise unprocessable("Pull request review thread start line must precede the end line.")
    return replace(placed, start_line=comment.start_line, start_side=start_side)


def _end(file: FileDiff, comment: NewInlineComment) -> tuple[str, Row]:
    if not file.patch:
        raise unprocessable(f"Diff entry {file.path} is binary, empty or too large")
    if comment.given("position") and not comment.given("line"):
        row = next((row for row in file.rows if row.position == comment.position), None)
        if row is None:
            raise unprocessable("Position could not be resolved")
        return "RIGHT" if row.new else "LEFT", row
    row = file.row(comment.side, comment.line)
    if row is None:
        raise unprocessable("Line could not be resolved")
    return comment.side, row


async def follow(pull: SimPull, anchor: CommentAnchor) -> CommentAnchor | None:
    """Returns the same place at the current head, or None if its lines have changed."""
    comparison = pull.comparison
    if anchor.commit_id == comparison.head_sha:
        return anchor
    file = comparison.diff.files.get(anchor.path)
    if file is None:
        return None
    if anchor.line is None:
        return replace(anchor, commit_id=comparison.head_sha)
    since = await pull.repo.git.diff(anchor.commit_id, comparison.head_sha)
    change = since.files.get(anchor.path)
    first = anchor.start_line if anchor.start_line and anchor.start_side == anchor.side else None
    lines = range(first or anchor.line, anchor.line + 1)
    moved = [change.follow(n) if change and anchor.side == "RIGHT" else n for n in lines]
    row = file.row(anchor.side, moved[-1] or 0)
    if row is None or None in moved:
        return None
    return replace(
        anchor,
        commit_id=comparison.head_sha,
        line=moved[-1],
        start_line=moved[0] if first else anchor.start_line,
        position=row.position,
    )
