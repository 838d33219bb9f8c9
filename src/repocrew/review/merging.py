"""Makes one review of what the passes submitted, once their findings have been checked."""

from collections.abc import Iterator, Sequence
from itertools import islice

from pydantic import BaseModel

from repocrew.github import ReviewEvent
from repocrew.review.checks import CheckedFinding
from repocrew.review.findings import RANKS, Finding


class Submission(BaseModel, frozen=True):
    """The arguments of one call of `submit_review`."""

    body: str = ""
    event: ReviewEvent = "COMMENT"
    comments: tuple[Finding, ...] = ()
    resolved: tuple[str, ...] = ()


class CheckedReview(BaseModel, frozen=True):
    """What people get to see, and what they do not."""

    body: str
    event: ReviewEvent
    # Worst first.
    kept: tuple[CheckedFinding, ...] = ()
    dropped: tuple[CheckedFinding, ...] = ()
    resolved: tuple[str, ...] = ()
    # A pass asked for changes, but the findings that it gave for that were dropped.
    request_withdrawn: bool = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(each.finding for each in self.kept)


def merge(submissions: Sequence[Submission], checked: Sequence[CheckedFinding]) -> CheckedReview:
    """`checked` has the findings of all the submissions, in order."""
    outcomes = list(_outcomes(submissions, checked))
    kept = sorted((each for each in checked if not each.reason), key=lambda each: each.finding.rank)
    requests = [
        _request_stands(own, survivors)
        for own, survivors in outcomes
        if own.event == "REQUEST_CHANGES"
    ]
    approved = all(each.event == "APPROVE" for each in submissions)
    return CheckedReview(
        body=_summary(outcomes, len(kept)),
        event="REQUEST_CHANGES" if any(requests) else "APPROVE" if approved else "COMMENT",
        kept=tuple(kept),
        dropped=tuple(each for each in checked if each.reason),
        resolved=tuple(dict.fromkeys(name for each in submissions for name in each.resolved)),
        request_withdrawn=bool(requests) and not any(requests),
    )


def _outcomes(
    submissions: Sequence[Submission], checked: Sequence[CheckedFinding]
) -> Iterator[tuple[Submission, list[Finding]]]:
    """Each submission with those of its findings that people see, as themselves or merged."""
    fates = (each if each.merged_into is None else checked[each.merged_into] for each in checked)
    for own in submissions:
        yield own, [each.finding for each in islice(fates, len(own.comments)) if not each.reason]


def _request_stands(own: Submission, survivors: Sequence[Finding]) -> bool:
    """It needs a serious finding, or one as serious as any that it was made with."""
    if not own.comments:
        return True
    # A finding without a severity may have been the reason.
    mildest_that_blocks = max(RANKS[None], min(each.rank for each in own.comments))
    return any(each.rank <= mildest_that_blocks for each in survivors)


def _summary(outcomes: Sequence[tuple[Submission, list[Finding]]], count: int) -> str:
    """A summary may speak of any of its findings, so it goes as soon as one of them does."""
    intact = [own for own, survivors in outcomes if len(survivors) == len(own.comments)]
    if len(outcomes) == 1 and intact:
        return intact[0].body
    objecting = [own for own in intact if own.comments or own.event == "REQUEST_CHANGES"]
    main = _distinct(objecting)
    rest = [body for body in _distinct(intact) if body not in main]
    if not main and not count and len(rest) == 1 and len(intact) == len(outcomes):
        return rest[0]
    counted = f"{count} finding{'' if count == 1 else 's'}." if count else "No findings."
    notes = "\n\n".join(
        ["<details><summary>Notes from other passes</summary>", *rest, "</details>"]
    )
    return "\n\n".join([*(main or [counted]), *([notes] if rest else [])])


def _distinct(submissions: Sequence[Submission]) -> list[str]:
    return list(dict.fromkeys(filter(None, (own.body.strip() for own in submissions))))
