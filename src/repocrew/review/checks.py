"""The checks of findings that need no model: paths, lines, duplicates, severity and suggestions."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import BaseModel

from repocrew.agents.review_options import Severity
from repocrew.review.duplicates import is_duplicate, merged
from repocrew.review.findings import RANKS, Finding
from repocrew.review.line_repair import repaired
from repocrew.review.skipping import IGNORED
from repocrew.syntax.parsing import stops_parsing
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.patches import Side, lines_of, parse, whole_file
from repocrew.workspace.pull_diff import PullDiff, numbered_row
from repocrew.workspace.pull_head import PullHead

PARSE_SECONDS = 10
EXCERPT_MARGIN = 3
MAX_EXCERPT_LINES = 20
MAX_LINE_LENGTH = 300


class CheckedFinding(BaseModel):
    finding: Finding
    # The finding's lines and a few around them, with their numbers.
    excerpt: list[tuple[int, str]] = []
    # Why the finding was dropped. It is empty for one that is kept.
    reason: str = ""
    # For a duplicate, the position of the finding that it was merged into.
    merged_into: int | None = None


@dataclass
class FindingCode:
    """The code that some findings are about."""

    diff: PullDiff
    sources: Mapping[str, str] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()
    _lines: dict[tuple[str, Side], dict[int, str]] = field(default_factory=dict)

    def lines(self, finding: Finding) -> dict[int, str]:
        key = path, side = finding.path, finding.side
        if key not in self._lines:
            if side == "RIGHT" and path in self.sources:
                self._lines[key] = dict(enumerate(lines_of(self.sources[path]), 1))
            else:
                patch = parse(self._patch(path))
                self._lines[key] = {n: line.text[1:] for line in patch if (n := line.number(side))}
        return self._lines[key]

    def changed(self, finding: Finding) -> set[int]:
        changes = (line for line in parse(self._patch(finding.path)) if line.is_change)
        return {number for line in changes if (number := line.number(finding.side))}

    def surroundings(self, finding: Finding, margin: int) -> str:
        """The finding's lines and those around them, as the diff shows them."""
        file = self.diff.file(finding.path)
        source = self.sources.get(finding.path, "") if file is None or file.patch else ""
        lines = whole_file(self._patch(finding.path), source, "RIGHT")
        span = range(max(finding.lines.start - margin, 1), finding.lines.stop + margin)
        near = [at for at, line in enumerate(lines) if (line.number(finding.side) or 0) in span]
        return "".join(map(numbered_row, lines[near[0] : near[-1] + 1])).rstrip() if near else ""

    def excerpt(self, finding: Finding) -> list[tuple[int, str]]:
        lines, span = self.lines(finding), finding.lines
        numbers = range(span.start - EXCERPT_MARGIN, span.stop + EXCERPT_MARGIN)[:MAX_EXCERPT_LINES]
        return [(n, lines[n].rstrip()[:MAX_LINE_LENGTH]) for n in numbers if n in lines]

    def _patch(self, path: str) -> str:
        file = self.diff.file(path)
        return (file.patch or "") if file else ""


async def read_code(head: PullHead, diff: PullDiff, findings: Sequence[Finding]) -> FindingCode:
    """If git fails, the patches are all there is to go by, and no path counts as missing."""
    paths = list(dict.fromkeys(diff.path_of(finding.path) for finding in findings))
    others = [path for path in paths if not diff.file(path)]
    try:
        missing = frozenset(others) - await head.existing(others)
        return FindingCode(diff, await head.sources(paths), missing)
    except WorkspaceError:
        return FindingCode(diff)


async def check_findings(
    findings: Sequence[Finding],
    code: FindingCode,
    skipped: Mapping[str, str],
    min_severity: Severity,
) -> list[CheckedFinding]:
    """One result for each finding, in the same order."""
    checked = await asyncio.to_thread(_check_without_parser, findings, code, skipped, min_severity)
    suggesting = [each for each in checked if not each.reason and each.finding.replacement]
    with suppress(TimeoutError):
        async with asyncio.timeout(PARSE_SECONDS):
            for each in suggesting:
                if await _is_bad_suggestion(each.finding, code):
                    each.finding = each.finding.with_plain_code()
    return checked


def _check_without_parser(
    findings: Sequence[Finding],
    code: FindingCode,
    skipped: Mapping[str, str],
    min_severity: Severity,
) -> list[CheckedFinding]:
    checked = [_with_place_checked(finding, code, skipped) for finding in findings]
    _merge_duplicates(checked)
    for each in checked:
        severity = each.finding.severity
        if not each.reason and severity and RANKS[severity] > RANKS[min_severity]:
            each.reason = f"It is {severity}, and min_severity is {min_severity}."
    return checked


def _with_place_checked(
    finding: Finding, code: FindingCode, skipped: Mapping[str, str]
) -> CheckedFinding:
    path = code.diff.path_of(finding.path)
    if path in code.missing:
        # Models sometimes leave out the first folders of a path.
        meant = [file.path for file in code.diff.files if file.path.endswith(f"/{path}")]
        if len(meant) != 1:
            return CheckedFinding(finding=finding, reason="The file does not exist.")
        path = meant[0]
    finding = finding.model_copy(update={"path": path})
    if finding.code:
        finding = repaired(finding, code.lines(finding), code.changed(finding))
    is_ignored = skipped.get(path, "").startswith(IGNORED)
    return CheckedFinding(
        finding=finding,
        excerpt=code.excerpt(finding),
        reason=f"The file is {skipped[path]}." if is_ignored else "",
    )


def _merge_duplicates(checked: Sequence[CheckedFinding]) -> None:
    # By path, each wording so far and the position of the finding that holds it. A later duplicate
    # may resemble any of the wordings that were merged.
    seen: dict[str, dict[Finding, int]] = defaultdict(dict)
    for position, each in enumerate(checked):
        if each.reason:
            continue
        earlier, finding = seen[each.finding.path], each.finding
        matches = (at for other, at in earlier.items() if is_duplicate(other, finding))
        first = next(matches, position)
        earlier.setdefault(finding, first)
        if first != position:
            checked[first].finding = merged(checked[first].finding, finding)
            each.reason = "It was merged with a finding that says the same."
            each.merged_into = first


async def _is_bad_suggestion(finding: Finding, code: FindingCode) -> bool:
    lines, new = code.lines(finding), lines_of(finding.replacement or "")
    if finding.side == "LEFT" or not {finding.lines[0], finding.lines[-1]} <= lines.keys():
        return False
    old = [lines.get(number, "") for number in finding.lines]
    if [line.removesuffix("\r") for line in old] == [line.removesuffix("\r") for line in new]:
        return True
    if (source := code.sources.get(finding.path)) is None:
        return False
    edited = source.split("\n")
    edited[finding.lines.start - 1 : finding.lines.stop - 1] = new
    return await stops_parsing(finding.path, source, "\n".join(edited))
