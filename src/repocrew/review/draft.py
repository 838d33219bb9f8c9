"""Lays a review out so that GitHub takes it and no finding is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from repocrew.github import InlineComment, with_marker
from repocrew.posting.sanitizer import MAX_TEXT, Sanitizer
from repocrew.review.findings import Finding
from repocrew.text.outgoing import clip
from repocrew.text.redaction import REDACTED
from repocrew.workspace.pull_diff import PullDiff

MAX_INLINE = 100
NO_FINDINGS = "No findings."
OTHERS = "**Findings not placed on a line**"


@dataclass(frozen=True)
class ReviewDraft:
    body: str
    inline: Sequence[InlineComment]


def draft(
    sanitizer: Sanitizer, summary: str, findings: Mapping[str, Finding], diff: PullDiff | None
) -> ReviewDraft:
    """`findings` are keyed by their markers. Without a diff, all of them go into the body."""
    inline: list[InlineComment] = []
    others: list[str] = []
    for marker, finding in findings.items():
        anchor = finding.anchor_in(diff) if diff and len(inline) < MAX_INLINE else None
        if anchor is None:
            others.append(finding.text(exact=False))
            continue
        exact = anchor.exact and _suggestion_survives(sanitizer, finding)
        inline.append(
            InlineComment(
                path=anchor.path,
                line=anchor.line,
                side=anchor.side,
                start_line=anchor.start_line,
                body=with_marker(sanitizer.sanitize(finding.text(exact=exact)), marker),
            )
        )
    parts = [summary, OTHERS, *others] if others else [summary]
    return ReviewDraft(
        joined(sanitizer, parts, MAX_TEXT) or ("" if inline else NO_FINDINGS), inline
    )


def joined(sanitizer: Sanitizer, texts: Sequence[str], limit: int) -> str:
    """If the texts do not all fit, the longest give way, so that none is left out."""
    parts = [sanitizer.sanitize(text, limit) for text in texts if text.strip()]
    share = _fair_share([len(part) for part in parts], limit - 2 * len(parts))
    return "\n\n".join(clip(part, share) for part in parts)


def _fair_share(sizes: Sequence[int], room: int) -> int:
    for served, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - served)):
            return share
        room -= size
    return max(sizes, default=0)


def _suggestion_survives(sanitizer: Sanitizer, finding: Finding) -> bool:
    """Code that was clipped or redacted must not be applied by a click."""
    text = finding.text(exact=True)
    return not finding.suggests or (
        len(text) < MAX_TEXT // 2 and REDACTED not in sanitizer.redact(text)
    )
