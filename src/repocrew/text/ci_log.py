"""Finds the part of a CI job's log that shows why it failed. All functions are pure.

A log is a list of lines, and every view of it numbers them from 1. `room` is in bytes, and no view
is longer than that, save for a closing note of under 200 bytes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from repocrew.text.incoming import visible_code
from repocrew.text.plural import plural

MAX_LINE_CHARACTERS = 500
MAX_ERRORS = 20
CONTEXT_BEFORE, CONTEXT_AFTER = 2, 6
# The line that stands for a gap, such as "[lines 1200-3400 left out]", needs room too.
_GAP_BYTES = 40

_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z ?", re.MULTILINE)
# Colours and cursor movements, then titles and hyperlinks, then changes of character set.
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|\([A-Z])"
)
_ERROR = "##[error]"
_STEP = "##[group]Run "
_CLEAN_UP = ("Post job cleanup.", "Cleaning up orphan processes")
# How compilers and test runners announce a failure.
_FAILURE = re.compile(
    r"\b(?:FAIL(?:ED|URES?)?|ERROR|FATAL|Traceback|panicked)\b|ERR!|[✕✖✗●]"
    r"|(?:[Ee]rror|Exception|[Ff]atal|panic)(?: TS\d+|\[\w+\])?:|(?:Assertion|Syntax|Type)Error"
    r"|^\s{0,40}(?:not ok |E {3}|\d+ failing|\d+:\d+ +error )|\b[1-9]\d{0,5} failed\b"
)


def without_colours(output: str) -> str:
    """Removes the codes that a program prints for a terminal."""
    return _TERMINAL_CODE.sub("", output)


def lines_of(log: str) -> list[str]:
    """The lines as a terminal would leave them, without timestamps or colour codes."""
    text = without_colours(_TIMESTAMP.sub("", log.removeprefix("\ufeff")))
    lines = text.removesuffix("\n").split("\n") if text else []
    # A progress bar redraws its line after each carriage return.
    return [line.rstrip().rpartition("\r")[2] for line in lines]


def excerpt(lines: Sequence[str], room: int) -> str:
    """The errors, the steps that they ended, and as much of those steps' output as fits."""
    view = _View(lines, room)
    if view.add(range(len(lines))):
        return view.text()
    errors = _first_and_last([n for n, line in enumerate(lines) if line.startswith(_ERROR)])
    ends = errors[:MAX_ERRORS] or [_end_of_work(lines)]
    steps = [range(_start_of_step(lines, end) if errors else 0, end + 1) for end in ends]

    view = _View(lines, room)
    view.add(ends[:1])
    view.add(chain.from_iterable((step[0], step[-1]) for step in steps), share=1 / 4)
    view.add(_interleave(_around(end, lines, before=10) for end in ends), share=1 / 2)
    failures = _failures(lines, sorted({n for step in steps for n in step}))
    view.add(failures, share=2 / 3)
    view.add(chain.from_iterable(_around(n, lines) for n in failures), share=5 / 6)
    view.add(_interleave(reversed(step) for step in steps))
    return view.text()


def page(lines: Sequence[str], start_line: int, room: int) -> str:
    """The lines from `start_line` on, and where to continue."""
    if start_line > len(lines):
        return f"The log ends at line {len(lines)}."
    view = _View(lines, room)
    if view.add(range(start_line - 1, len(lines))):
        return view.text()
    following = max(view.shown, default=start_line - 1) + 2
    return f"{view.text()}\n[Continue with start_line={following}.]"


def search(lines: Sequence[str], wanted: str, start_line: int, room: int) -> str:
    """The lines that hold `wanted`, in any case, with their context. `|` separates alternatives.

    `wanted` is not a regular expression, since a bad one could take hours on a long log.
    """
    choices = [each.casefold() for each in wanted.split("|") if each.strip()]
    found = [
        number
        for number in range(start_line - 1, len(lines))
        if any(each in lines[number].casefold() for each in choices)
    ]
    if not found:
        return "No line holds that text."
    view = _View(lines, room)
    for count, number in enumerate(found):
        if not view.add(_around(number, lines)):
            following = number + 1 if count else number + 2
            more = f"{len(found)} lines match. Continue with start_line={following}."
            return f"{view.text()}\n[{more}]"
    return view.text()


class _View:
    """A selection of lines that grows until it takes `room` bytes."""

    def __init__(self, lines: Sequence[str], room: int) -> None:
        self._lines = lines
        self._room = room
        self._used = _GAP_BYTES
        self.shown: dict[int, str] = {}

    def add(self, numbers: Iterable[int], share: float = 1) -> bool:
        """Adds lines until `share` of the room is used. True if all of them went in."""
        for number in numbers:
            if number in self.shown:
                continue
            line = _numbered(number, self._lines[number])
            neighbours = (number - 1 in self.shown) + (number + 1 in self.shown)
            # A line with no shown neighbour adds a gap, and one between two of them closes a gap.
            size = len(line.encode()) + 1 + _GAP_BYTES * (1 - neighbours)
            if self._used + size > self._room * share:
                return False
            self._used += size
            self.shown[number] = line
        return True

    def text(self) -> str:
        parts, previous = [], -1
        for number in [*sorted(self.shown), len(self._lines)]:
            if number > previous + 1:
                parts.append(f"[lines {previous + 2}-{number} left out]")
            if number in self.shown:
                parts.append(self.shown[number])
            previous = number
        return "\n".join(parts)


def _numbered(number: int, line: str) -> str:
    more = len(line) - MAX_LINE_CHARACTERS
    rest = f" [and {plural(more, 'more character')}]" if more > 0 else ""
    return f"{number + 1}\t{visible_code(line[:MAX_LINE_CHARACTERS])}{rest}"


def _end_of_work(lines: Sequence[str]) -> int:
    """The last line before the runner cleans up."""
    clean_up = next((n for n, line in enumerate(lines) if line in _CLEAN_UP), len(lines))
    return max(clean_up - 1, 0)


def _start_of_step(lines: Sequence[str], end: int) -> int:
    return next((n for n in range(end, -1, -1) if lines[n].startswith(_STEP)), 0)


def _failures(lines: Sequence[str], numbers: Iterable[int]) -> list[int]:
    """The lines that announce a failure. Three are kept of those that differ only in numbers."""
    seen = Counter[str]()
    found = []
    for number in numbers:
        if _FAILURE.search(line := lines[number][:MAX_LINE_CHARACTERS]):
            seen[shape := re.sub(r"\d+", "", line)] += 1
            if seen[shape] <= 3:
                found.append(number)
    return _first_and_last(found)


def _around(number: int, lines: Sequence[str], before: int = CONTEXT_BEFORE) -> list[int]:
    """The line and its context, nearest first."""
    context = range(max(number - before, 0), min(number + CONTEXT_AFTER + 1, len(lines)))
    return sorted(context, key=lambda other: abs(other - number))


def _first_and_last(numbers: Sequence[int]) -> list[int]:
    """Reorders from both ends inwards: the first error is often the cause, the last a summary."""
    return list(dict.fromkeys(_interleave([numbers, reversed(numbers)])))


def _interleave(groups: Iterable[Iterable[int]]) -> Iterator[int]:
    return (number for turn in zip_longest(*groups) for number in turn if number is not None)
