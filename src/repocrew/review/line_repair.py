"""Models count lines badly but quote them well, so a finding's `code` corrects its number."""

import re
from collections.abc import Collection, Mapping
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz import fuzz

from repocrew.review.findings import Finding

# Within this distance a quotation may be inexact, and need not be distinctive.
NEARBY_LINES = 10
MIN_SIMILARITY = 85
MIN_DISTINCTIVE_LENGTH = 8
MAX_COMPARED_LENGTH = 300
MAX_RANGE_LINES = 100
MAX_COMPARED_RANGE = 5_000

# What a model may copy along with a line of the diff: its number and its sign.
_DIFF_PREFIX = re.compile(r"^\s*(?:\[?\d+\]?[ \t][ +-]?|[+-])")


class _Match(NamedTuple):
    """A line that resembles the quotation. Matches sort by these fields, the best first."""

    is_far: bool
    difference: float
    is_partial_block: bool
    is_unchanged: bool
    distance: int
    shift: int


def repaired(finding: Finding, lines: Mapping[int, str], changed: Collection[int]) -> Finding:
    """`lines` are those of the finding's side, by number. A range moves as a whole."""
    quoted, span = (finding.code or "").strip("\r\n").split("\n"), finding.lines
    # Of several quoted lines, the longest is the surest to be found.
    index = max(range(len(quoted)), key=lambda each: len(quoted[each].strip()))
    if not quoted[index].strip():
        return finding
    # The quotation should end at `line`, but models also quote a range from its start.
    ends_at_line, begins_at_start = span[-1] - len(quoted) + 1 + index, span[0] + index
    readings = [ends_at_line, begins_at_start] if len(span) > 1 else [begins_at_start, ends_at_line]
    found = (
        _best_shift(quoted[index], each, span, lines, changed) for each in dict.fromkeys(readings)
    )
    if not (shifts := [shift for shift in found if shift is not None]):
        return finding
    if len(span) == 1:
        shift = min(shifts, key=abs)
    else:
        shift = max(shifts, key=lambda each: _fit(finding, _moved(span, each), lines, changed))
    if shift == 0:
        return finding
    start_line = span[0] + shift if finding.start_line else None
    return finding.model_copy(update={"line": span[-1] + shift, "start_line": start_line})


def _best_shift(
    quotation: str, expected: int, span: range, lines: Mapping[int, str], changed: Collection[int]
) -> int | None:
    """How far the quoted line is from the `expected` number. None if no line resembles it."""
    spellings = {quotation, _DIFF_PREFIX.sub("", quotation)}
    distinctive = {
        _without_spaces(s) for s in spellings if len(s.strip()) >= MIN_DISTINCTIVE_LENGTH
    }
    matches = []
    for number, text in lines.items():
        shift = number - expected
        is_far = abs(shift) > NEARBY_LINES
        if span[0] + shift < 1 or (is_far and _without_spaces(text) not in distinctive):
            continue
        difference = min(_difference(each, text) for each in spellings)
        if shift == 0 and difference <= 1:
            return 0
        if difference <= 100 - MIN_SIMILARITY:
            is_partial = len(span) > 1 and not _is_balanced(_text(_moved(span, shift), lines))
            is_unchanged = number not in changed
            matches.append(_Match(is_far, difference, is_partial, is_unchanged, abs(shift), shift))
    return min(matches).shift if matches else None


def _fit(
    finding: Finding, span: range, lines: Mapping[int, str], changed: Collection[int]
) -> float:
    """Scores a range by its likeness to the suggestion, or else by how many lines in it changed."""
    if replacement := finding.replacement:
        return fuzz.ratio(replacement[:MAX_COMPARED_RANGE], _text(span, lines))
    return sum(number in changed for number in span[:MAX_RANGE_LINES])


def _moved(span: range, shift: int) -> range:
    return range(span.start + shift, span.stop + shift)


def _text(span: range, lines: Mapping[int, str]) -> str:
    text = "\n".join(lines.get(number, "") for number in span[:MAX_RANGE_LINES])
    return text[:MAX_COMPARED_RANGE]


def _is_balanced(code: str) -> bool:
    """Tells which of several closing braces ends a range."""
    depths = list(accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", code)))
    return not depths or depths[-1] == min(depths) == 0


def _difference(quotation: str, line: str) -> float:
    """0 for the same text, 1 if only white space differs, and up to 100."""
    if quotation.rstrip() == line.rstrip():
        return 0
    quotation, line = _without_spaces(quotation), _without_spaces(line)
    if quotation == line:
        return 1
    is_part = len(quotation) >= MIN_DISTINCTIVE_LENGTH and quotation in line
    return 2 if is_part else 102 - fuzz.ratio(quotation, line)


def _without_spaces(text: str) -> str:
    return "".join(text.split())[:MAX_COMPARED_LENGTH]
