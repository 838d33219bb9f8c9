"""One file's part of a pull request's diff."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

Side = Literal["LEFT", "RIGHT"]

_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")

# These are tried in order. A path that matches none is source, which is read first.
_READING_ORDER = (
    (
        3,
        r"(^|/)(vendor|vendored|third[_-]party|node_modules|dist|generated|__generated__"
        r"|_*fixtures?_*|test[_-]?data|_*snapshots_*|golden|cassettes)/"
        r"|\.(lock|lockb|snap|map|svg|min\.js|min\.css|pb\.\w+|g\.dart|golden)$"
        r"|[._-](generated|pb2|pb2_grpc)\.\w+$"
        r"|(^|/)(go\.sum|npm-shrinkwrap\.json|[^/]*[.-]lock\.(json|yaml))$",
    ),
    (
        1,
        r"(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)(test_[^/]*|conftest\.py)$"
        r"|[._-](tests?|spec)\.\w+$|(?-i:Tests?)\.\w+$",
    ),
    (2, r"(^|/)docs?/|\.(md|mdx|rst|adoc)$|(^|/)(readme|licen[cs]e|changelog|notice)(\.txt)?$"),
)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    previous_path: str | None = None
    status: str = "modified"
    patch: str | None = None
    """The hunks, as GitHub gives them. It gives none for binary and very large files."""
    local: bool = False
    """The patch is git's, not GitHub's: it can be read, but GitHub takes no comment on it."""
    sha: str | None = None
    """The SHA of the blob after the change, if GitHub gave it."""


class Line(NamedTuple):
    """A line of a patch. Hunk headers and git's notes have no number on either side."""

    text: str
    hunk: int
    old: int | None = None
    new: int | None = None

    @property
    def is_change(self) -> bool:
        return (self.old is None) != (self.new is None)

    def number(self, side: Side) -> int | None:
        return self.old if side == "LEFT" else self.new


def parse(patch: str) -> Iterator[Line]:
    hunk = old = new = 0
    for text in lines_of(patch):
        if header := _HUNK_HEADER.match(text):
            hunk, old, new = hunk + 1, int(header[1]), int(header[2])
        if header or not hunk or text.startswith("\\"):
            yield Line(text, hunk)
            continue
        in_old, in_new = not text.startswith("+"), not text.startswith("-")
        yield Line(text, hunk, old if in_old else None, new if in_new else None)
        old, new = old + in_old, new + in_new


def lines_of(text: str) -> list[str]:
    """Splits lines as git does: only a line feed ends one."""
    return text.removesuffix("\n").split("\n") if text else []


def whole_file(patch: str, text: str, side: Side) -> list[Line]:
    """The patch's numbered lines, with the unchanged lines between its hunks filled in.

    `text` is the file on that `side`. The lines that come from it are in hunk 0.
    """
    known, lines, old, new = lines_of(text), [], 1, 1

    def fill(count: int) -> None:
        start = (old if side == "LEFT" else new) - 1
        for offset, unchanged in enumerate(known[start : start + max(count, 0)]):
            lines.append(Line(f" {unchanged}", 0, old + offset, new + offset))

    for line in parse(patch):
        if line.old or line.new:
            gap = line.new - new if line.new else (line.old or 0) - old
            fill(gap)
            lines.append(line)
            old, new = old + gap + bool(line.old), new + gap + bool(line.new)
    fill(len(known))
    return lines


def patched(patch: str, before: str) -> str:
    """The file after the change, without its last line break."""
    return "\n".join(line.text[1:] for line in whole_file(patch, before, "LEFT") if line.new)


def reading_rank(path: str) -> int:
    """Source is 0, tests 1, docs 2, and what is generated, vendored or a fixture 3."""
    ranks = (rank for rank, pattern in _READING_ORDER if re.search(pattern, path, re.IGNORECASE))
    return next(ranks, 0)
