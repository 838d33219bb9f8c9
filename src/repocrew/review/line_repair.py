"""Models count lines badly but quote them well, so a finding's `code` corrects its number."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from rapidfuzz import fuzz

from repocrew.review.findings import Finding

# Within this distance a quotation may be inexact, and need not be distinctive.
NEARBY_LINES = 10
MIN_SIMILARITY = 85
MIN_DISTINCTIVE_LENGTH = 8
MAX_COMPARED_LENGTH = 300

# What a model may copy along with a line of the diff: its number and its sign.
_DIFF_PREFIX = re.compile(r"^\s*(?:\[?\d+\]?[ \t][ +-]?|[+-])")


class _Match(NamedTuple):
    """The smallest is the best."""

    is_far: bool
    difference: float
    is_unchanged: bool
    distance: int
    shift: int


def repaired(finding: Finding, lines: Mapping[int, str], changed: Collection[int]) -> Finding:
    """`lines` are those of the finding's side, by number. A range moves as a whole."""
    quoted = (finding.code or "").strip("\r\n").split("\n")
    if not (filled := [index for index, text in enumerate(quoted) if text.strip()]):
        return finding
    first, last = sorted((finding.start_line or finding.line, finding.line))
    if len(quoted) > 1:
        # Of several lines, the longest is the surest to be found.
        index = max(filled, key=lambda each: len(quoted[each].strip()))
        expected = [first + index, last - len(quoted) + 1 + index]
    else:
        index, expected = 0, [last, first]
    matches = [
        match for line in expected for match in _matches(quoted[index], line, lines, changed)
    ]
    if not matches or any(match.shift == 0 and match.difference <= 1 for match in matches):
        return finding
    if first + (shift := min(matches).shift) < 1:
        return finding
    start_line = first + shift if finding.start_line else None
    return finding.model_copy(update={"line": last + shift, "start_line": start_line})


def _matches(
    quotation: str, expected: int, lines: Mapping[int, str], changed: Collection[int]
) -> Iterator[_Match]:
    spellings = {quotation, _DIFF_PREFIX.sub("", quotation)}
    squeezed = {
        _squeezed(each) for each in spellings if len(each.strip()) >= MIN_DISTINCTIVE_LENGTH
    }
    for number, text in lines.items():
        shift = number - expected
        is_far = abs(shift) > NEARBY_LINES
        if not is_far or _squeezed(text) in squeezed:
            difference = min(_difference(each, text) for each in spellings)
            if difference <= 100 - MIN_SIMILARITY:
                yield _Match(is_far, difference, number not in changed, abs(shift), shift)


def _difference(quotation: str, line: str) -> float:
    """0 for the same text, 1 if only white space differs, and up to 100."""
    if quotation.rstrip() == line.rstrip():
        return 0
    quotation, line = _squeezed(quotation), _squeezed(line)
    if quotation == line:
        return 1
    is_part = len(quotation) >= MIN_DISTINCTIVE_LENGTH and quotation in line
    return 2 if is_part else 102 - fuzz.ratio(quotation, line)


def _squeezed(text: str) -> str:
    return "".join(text.split())[:MAX_COMPARED_LENGTH]
