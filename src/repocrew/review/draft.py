"""Lays a review out so that GitHub takes it and no finding is lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from repocrew.agents.review_options import MAX_INLINE_FINDINGS
from repocrew.github import InlineComment, with_marker
from repocrew.posting.sanitizer import MAX_TEXT, Sanitizer
from repocrew.review.findings import Finding
from repocrew.text.lists import short_list
from repocrew.text.outgoing import clip, code_span
from repocrew.text.plural import plural
from repocrew.text.redaction import REDACTED
from repocrew.workspace.display import ESCAPE
from repocrew.workspace.pull_diff import Anchor, PullDiff

MAX_NAMED_FILES = 10
NO_FINDINGS = "No findings."
UNPLACED_HEADING = "**Findings not placed on a line**"


@dataclass(frozen=True)
class ReviewDraft:
    body: str
    inline: Sequence[InlineComment]


@dataclass(frozen=True)
class ReviewText:
    """The parts of a review's body other than its findings."""

    summary: str
    unread: Sequence[str] = ()
    # By path, the reason why each file was skipped.
    skipped: Mapping[str, str] = field(default_factory=dict)

    @property
    def first_line(self) -> str:
        if not self.unread:
            return ""
        files = plural(len(self.unread), "changed file was", "changed files were")
        return f"**This review is incomplete: {files} not read.** {_path_list(self.unread)}"

    @property
    def last_line(self) -> str:
        by_reason = defaultdict(list)
        for path, reason in self.skipped.items():
            by_reason[reason].append(path)
        listed = "; ".join(f"{_path_list(paths)} ({why})" for why, paths in by_reason.items())
        return listed and f"<sub>Skipped: {listed}.</sub>"


def draft(
    sanitizer: Sanitizer,
    text: ReviewText,
    findings: Mapping[str, Finding],
    diff: PullDiff | None,
    max_findings: int = MAX_INLINE_FINDINGS,
) -> ReviewDraft:
    """`findings` are keyed by their markers, worst first. Without a diff, none is inline."""
    inline: list[InlineComment] = []
    unplaced: list[str] = []
    folded: list[str] = []
    for marker, finding in findings.items():
        if len(inline) + len(unplaced) >= min(max_findings, MAX_INLINE_FINDINGS):
            folded.append(finding.text(exact=False))
        elif anchor := finding.anchor_in(diff) if diff else None:
            inline.append(_inline_comment(sanitizer, finding, anchor, marker))
        else:
            unplaced.append(finding.text(exact=False))
    summary = text.summary if findings or text.summary.strip() else NO_FINDINGS
    shown = [text.first_line, summary, *([UNPLACED_HEADING, *unplaced] if unplaced else [])]
    top, fold, bottom = _join_sections(sanitizer, [shown, folded, [text.last_line]], MAX_TEXT - 100)
    if fold:
        more = plural(len(folded), "more finding")
        fold = f"<details><summary>{more}</summary>\n\n{fold}\n\n</details>"
    return ReviewDraft("\n\n".join(filter(None, [top, fold, bottom])), inline)


def join_within(sanitizer: Sanitizer, texts: Sequence[str], limit: int) -> str:
    return _join_sections(sanitizer, [texts], limit)[0]


def _inline_comment(
    sanitizer: Sanitizer, finding: Finding, anchor: Anchor, marker: str
) -> InlineComment:
    exact = anchor.exact and _suggestion_survives(sanitizer, finding)
    return InlineComment(
        path=anchor.path,
        line=anchor.line,
        side=anchor.side,
        start_line=anchor.start_line,
        body=with_marker(sanitizer.sanitize(finding.text(exact=exact)), marker),
    )


def _join_sections(
    sanitizer: Sanitizer, sections: Sequence[Sequence[str]], limit: int
) -> list[str]:
    """Joins each section's texts. If they do not all fit, the longest are clipped."""
    safe = [[sanitizer.sanitize(t, limit) for t in texts if t.strip()] for texts in sections]
    sizes = [len(text) for texts in safe for text in texts]
    share = _fair_share(sizes, limit - 2 * len(sizes))
    return ["\n\n".join(clip(text, share) for text in texts) for texts in safe]


def _path_list(paths: Sequence[str]) -> str:
    return short_list((code_span(path[-100:]) for path in paths), MAX_NAMED_FILES)


def _fair_share(sizes: Sequence[int], room: int) -> int:
    """The length to which the longest texts must be clipped, so that all fit in `room`."""
    for served, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - served)):
            return share
        room -= size
    return max(sizes, default=0)


def _suggestion_survives(sanitizer: Sanitizer, finding: Finding) -> bool:
    """Code that was clipped, redacted or escaped for display must not be applied by a click."""
    text = finding.text(exact=True)
    return not finding.suggests or (
        len(text) < MAX_TEXT // 2
        and REDACTED not in sanitizer.redact(text)
        and not ESCAPE.search(finding.suggestion or finding.body)
    )
