"""Lays a review out so that GitHub takes it and no finding is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from repocrew.agents.review_options import MAX_INLINE_FINDINGS
from repocrew.github import InlineComment, with_marker
from repocrew.posting.sanitizer import MAX_TEXT, Sanitizer
from repocrew.review.findings import Finding
from repocrew.text.outgoing import clip, code_span
from repocrew.text.redaction import REDACTED
from repocrew.workspace.display import ESCAPE
from repocrew.workspace.pull_diff import Anchor, PullDiff

MAX_NAMED_FILES = 10
NO_FINDINGS = "No findings."
OTHERS = "**Findings not placed on a line**"


@dataclass(frozen=True)
class ReviewDraft:
    body: str
    inline: Sequence[InlineComment]


@dataclass(frozen=True)
class ReviewText:
    """The parts of a review's body other than its findings."""

    summary: str
    unread: Sequence[str] = ()
    # The reason for each.
    skipped: Mapping[str, str] = field(default_factory=dict)

    @property
    def first_line(self) -> str:
        if not self.unread:
            return ""
        count = len(self.unread)
        files = "1 changed file was" if count == 1 else f"{count:,} changed files were"
        return f"**This review is incomplete: {files} not read.** {_some(self.unread)}"

    @property
    def last_line(self) -> str:
        reasons = dict.fromkeys(self.skipped.values())
        groups = ((why, [p for p in self.skipped if self.skipped[p] == why]) for why in reasons)
        listed = "; ".join(f"{_some(paths)} ({why})" for why, paths in groups)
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
    shown = [text.first_line, summary, *([OTHERS, *unplaced] if unplaced else [])]
    top, fold, bottom = _fitted(sanitizer, [shown, folded, [text.last_line]], MAX_TEXT - 100)
    if fold:
        more = f"{len(folded)} more finding{'' if len(folded) == 1 else 's'}"
        fold = f"<details><summary>{more}</summary>\n\n{fold}\n\n</details>"
    return ReviewDraft("\n\n".join(filter(None, [top, fold, bottom])), inline)


def joined(sanitizer: Sanitizer, texts: Sequence[str], limit: int) -> str:
    return _fitted(sanitizer, [texts], limit)[0]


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


def _fitted(sanitizer: Sanitizer, sections: Sequence[Sequence[str]], limit: int) -> list[str]:
    """Joins each section's texts. If they do not all fit, the longest are clipped."""
    safe = [[sanitizer.sanitize(t, limit) for t in texts if t.strip()] for texts in sections]
    sizes = [len(text) for texts in safe for text in texts]
    share = _fair_share(sizes, limit - 2 * len(sizes))
    return ["\n\n".join(clip(text, share) for text in texts) for texts in safe]


def _some(paths: Sequence[str]) -> str:
    named = ", ".join(code_span(path[-100:]) for path in paths[:MAX_NAMED_FILES])
    more = len(paths) - MAX_NAMED_FILES
    return f"{named} and {more:,} more" if more > 0 else named


def _fair_share(sizes: Sequence[int], room: int) -> int:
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
