"""A text that holds git's diff, as files of numbered rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from repocrew.workspace import patches

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_SAME_PATH = re.compile(r"diff --git a/(.+) b/\1")
# These only repeat what the first line of a file says.
_REDUNDANT = ("index ", "--- ", "+++ ")


class Row(NamedTuple):
    kind: Literal["added", "removed", "kept", "note"]
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class FileDiff:
    title: str
    rows: list[Row]

    def count(self, kind: str) -> int:
        return sum(row.kind == kind for row in self.rows)


class Diff(NamedTuple):
    introduction: str
    files: list[FileDiff]


def read_diff(text: str) -> Diff:
    introduction, *files = _FILE_START.split(text)
    return Diff(introduction.strip(), [_file(each) for each in files])


def replacement(path: str, old: str, new: str) -> FileDiff:
    """An edit as the model wrote it, which says nothing of line numbers."""
    removed = [Row("removed", line) for line in old.splitlines()]
    return FileDiff(path, removed + [Row("added", line) for line in new.splitlines()])


def _file(text: str) -> FileDiff:
    first, _, rest = text.partition("\n")
    same = _SAME_PATH.fullmatch(first)
    return FileDiff(same[1] if same else first.removeprefix("diff --git "), list(_rows(rest)))


def _rows(patch: str) -> Iterator[Row]:
    for line in patches.parse(patch):
        text = line.text.removesuffix("\r")
        if line.old is None and line.new is None:
            if line.hunk or not text.startswith(_REDUNDANT):
                yield Row("note", text)
        elif text[:1] not in "+- ":
            yield Row("note", text)
        elif line.old is None:
            yield Row("added", text[1:], new=line.new)
        elif line.new is None:
            yield Row("removed", text[1:], old=line.old)
        else:
            yield Row("kept", text[1:], line.old, line.new)
