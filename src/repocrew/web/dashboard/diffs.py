"""Parses a git diff into files of numbered rows, for a page to show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from repocrew.workspace import patches

_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_SAME_PATH = re.compile(r"diff --git a/(.+) b/\1")
# These header lines only repeat what the `diff --git` line says.
_REDUNDANT = ("index ", "--- ", "+++ ")


class DiffRow(NamedTuple):
    kind: Literal["added", "removed", "kept", "note"]
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class DiffFile:
    title: str
    rows: list[DiffRow]

    def count(self, kind: str) -> int:
        return sum(row.kind == kind for row in self.rows)


class DiffPreview(NamedTuple):
    introduction: str
    files: list[DiffFile]


def read_diff(text: str) -> DiffPreview:
    introduction, *files = _FILE_START.split(text)
    return DiffPreview(introduction.strip(), [_file(each) for each in files])


def replacement(path: str, old: str, new: str) -> DiffFile:
    """Shows a call of `edit_file`, whose arguments give no line numbers."""
    removed = [DiffRow("removed", line.removesuffix("\r")) for line in patches.lines_of(old)]
    added = [DiffRow("added", line.removesuffix("\r")) for line in patches.lines_of(new)]
    return DiffFile(path, removed + added)


def _file(text: str) -> DiffFile:
    first, _, rest = text.partition("\n")
    same = _SAME_PATH.fullmatch(first)
    return DiffFile(same[1] if same else first.removeprefix("diff --git "), list(_rows(rest)))


def _rows(patch: str) -> Iterator[DiffRow]:
    for line in patches.parse(patch):
        text = line.text.removesuffix("\r")
        if line.old is None and line.new is None:
            if line.hunk or not text.startswith(_REDUNDANT):
                yield DiffRow("note", text)
        elif text[:1] not in "+- ":
            yield DiffRow("note", text)
        elif line.old is None:
            yield DiffRow("added", text[1:], new=line.new)
        elif line.new is None:
            yield DiffRow("removed", text[1:], old=line.old)
        else:
            yield DiffRow("kept", text[1:], line.old, line.new)
