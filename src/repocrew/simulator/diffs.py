"""Git's diffs, cut into files and hunks."""

import re
from dataclasses import dataclass
from functools import cached_property

HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
MAX_PATCH_BYTES = 500_000
MAX_PATCH_LINES = 20_000


@dataclass(frozen=True)
class Row:
    """A line of a patch. `position` counts from the first hunk's header, as GitHub does."""

    position: int
    hunk: int
    old: int | None
    new: int | None


@dataclass(frozen=True)
class FileDiff:
    path: str
    previous_path: str
    status: str
    sha: str
    hunks: str

    @property
    def additions(self) -> int:
        return self.hunks.count("\n+")

    @property
    def deletions(self) -> int:
        return self.hunks.count("\n-")

    @property
    def patch(self) -> str:
        """The patch as GitHub shows it, which is empty for a binary or a huge change."""
        huge = len(self.hunks) > MAX_PATCH_BYTES or self.hunks.count("\n") > MAX_PATCH_LINES
        return "" if huge else self.hunks

    @cached_property
    def rows(self) -> list[Row]:
        rows = []
        hunk = old = new = 0
        for position, text in enumerate(self.hunks.split("\n")):
            if header := HUNK_HEADER.match(text):
                hunk, old, new = position, int(header[1]), int(header[3])
            elif text[:1] in (" ", "+", "-"):
                in_old, in_new = text[0] != "+", text[0] != "-"
                rows.append(Row(position, hunk, old if in_old else None, new if in_new else None))
                old, new = old + in_old, new + in_new
        return rows

    def row(self, side: str, line: int) -> Row | None:
        shown = self.rows if self.patch else []
        return next((r for r in shown if (r.old if side == "LEFT" else r.new) == line), None)

    def hunk_through(self, row: Row) -> str:
        return "\n".join(self.hunks.split("\n")[row.hunk : row.position + 1])

    def follow(self, line: int) -> int | None:
        """Returns an old line's number after this change, or None if the line was changed."""
        shift = 0
        for row in self.rows:
            if row.old == line:
                return row.new
            if row.old is not None and row.old > line:
                break
            shift += (row.new is not None) - (row.old is not None)
        return line + shift


@dataclass(frozen=True)
class Diff:
    text: bytes
    files: dict[str, FileDiff]

    @property
    def too_large(self) -> bool:
        return (
            len(self.files) > 300
            or len(self.text) > 1_000_000
            or self.text.count(b"\n") > MAX_PATCH_LINES
        )


def parse_diff(output: bytes) -> Diff:
    """Reads the output of `git diff-tree -z --raw --patch`."""
    listing, _, text = output.partition(b"\0\0")
    fields = iter(listing.decode(errors="replace").split("\0") if listing else [])
    sections = iter(re.split(r"(?:^|\n)diff --git ", text.decode(errors="replace"))[1:])
    files = {}
    for record in fields:
        _, _, old_sha, new_sha, change = record.split()
        letter = change[0]
        previous_path = next(fields)
        path = next(fields) if letter == "R" else previous_path
        # Git prints a change of type as a removal and an addition.
        parts = [next(sections) for _ in range(2 if letter == "T" else 1)]
        hunks = "\n".join(part[part.index("\n@@ ") + 1 :] for part in parts if "\n@@ " in part)
        sha = old_sha if letter == "D" else new_sha
        files[path] = FileDiff(path, previous_path, STATUSES[letter], sha, hunks.removesuffix("\n"))
    return Diff(text, files)
