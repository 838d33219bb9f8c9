"""How a finding is stored, and whether a later review only repeats it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from pydantic import BaseModel

from repocrew.review.findings import Finding
from repocrew.text.digest import digest
from repocrew.workspace.patches import Side, parse
from repocrew.workspace.pull_diff import PullDiff

# Two findings on the same line of code whose words are more alike than this are one, reworded.
REWORDED_SIMILARITY = 0.5
STORED_CHARACTERS = 2_000


class LineText(NamedTuple):
    """Identifies a line by its text and the text above it, since line numbers shift."""

    above: str = ""
    code: str = ""


class StoredFinding(BaseModel, frozen=True):
    path: str
    line: int
    spot: LineText
    body: str
    start_line: int | None = None
    side: Side = "RIGHT"

    @property
    def id(self) -> str:
        return "f" + digest(self.path, self.line, self.spot, self.body)[:7]

    def marker(self, agent: str) -> str:
        """The hidden marker of the finding's inline comment."""
        return f"{agent}/{self.id}"


@dataclass(frozen=True)
class NewAndRepeated:
    new: dict[StoredFinding, Finding]
    repeated: dict[StoredFinding, Finding]


def find_repeats(
    findings: Iterable[Finding], earlier: Sequence[StoredFinding], diff: PullDiff
) -> NewAndRepeated:
    """Tells new findings from those of earlier reviews. One that is given twice counts once."""
    lines, result = _DiffLines(diff), NewAndRepeated({}, {})
    for finding in dict.fromkeys(findings):
        stored = lines.to_stored(finding)
        is_repeat = any(lines.repeats(stored, old) for old in earlier)
        (result.repeated if is_repeat else result.new).setdefault(stored, finding)
    return result


class _DiffLines:
    """The lines of the diff, read only for the files that findings name."""

    def __init__(self, diff: PullDiff) -> None:
        self._diff = diff
        self._files: dict[tuple[str, Side], dict[int, LineText]] = {}

    def to_stored(self, finding: Finding) -> StoredFinding:
        path = self._path_in_diff(finding.path) or finding.path
        return StoredFinding(
            path=path,
            line=finding.line,
            spot=self._lines(path, finding.side).get(finding.line, LineText()),
            body=_one_line(finding.body),
            start_line=finding.start_line,
            side=finding.side,
        )

    def repeats(self, new: StoredFinding, old: StoredFinding) -> bool:
        same_code = bool(new.spot.code) and new.spot.code == old.spot.code
        old_path = self._path_in_diff(old.path)
        # A file that has left the diff may have been renamed, so the same code counts as a match.
        same_file = new.path in (old.path, old_path) or (not old_path and same_code)
        same_words = new.body.casefold() == old.body.casefold()
        if not (same_file and (same_words or (same_code and _is_reworded(new, old)))):
            return False
        # The same mistake on another line is a finding of its own, if the first line still stands.
        is_elsewhere = new.line != old.line and new.spot != old.spot
        stands = bool(old.spot.code) and old.spot in self._lines(new.path, "RIGHT").values()
        return not (is_elsewhere and stands)

    def _path_in_diff(self, given: str) -> str | None:
        file = self._diff.file(given)
        return file.path if file else None

    def _lines(self, path: str, side: Side) -> dict[int, LineText]:
        if (path, side) not in self._files:
            file = self._diff.file(path)
            lines = parse(file.patch or "") if file else ()
            code = {n: _one_line(line.text[1:]) for line in lines if (n := line.number(side))}
            self._files[path, side] = {n: LineText(code.get(n - 1, ""), code[n]) for n in code}
        return self._files[path, side]


def _one_line(text: str) -> str:
    return " ".join(text.split())[:STORED_CHARACTERS]


def _is_reworded(first: StoredFinding, second: StoredFinding) -> bool:
    these, those = (re.findall(r"\w+", each.body.casefold()) for each in (first, second))
    return SequenceMatcher(None, these, those).ratio() > REWORDED_SIMILARITY
