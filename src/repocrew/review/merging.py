"""Makes one review of what the passes submitted, once their findings have been checked."""

from collections.abc import Iterator, Sequence
from itertools import islice

from pydantic import BaseModel

from repocrew.github import ReviewEvent
from repocrew.review.checks import CheckedFinding
from repocrew.review.findings import RANKS, Finding
from repocrew.text.plural import plural


class Submission(BaseModel, frozen=True):
    """The arguments of one call of `submit_review`."""

    body: str = ""
    event: ReviewEvent = "COMMENT"
    comments: tuple[Finding, ...] = ()
    resolved: tuple[str, ...] = ()


class CheckedReview(BaseModel, frozen=True):
    """The review to post, and the findings that its checks dropped."""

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
    results = list(_with_survivors(submissions, checked))
    kept = sorted((each for each in checked if not each.reason), key=lambda each: each.finding.rank)
    requests = [
        _request_stands(submission, survivors)
        for submission, survivors in results
        if submission.event == "REQUEST_CHANGES"
    ]
    approved = all(each.event == "APPROVE" for each in submissions)
    return CheckedReview(
        body=_summary(results, len(kept)),
        event="REQUEST_CHANGES" if any(requests) else "APPROVE" if approved else "COMMENT",
        kept=tuple(kept),
        dropped=tuple(each for each in checked if each.reason),
        resolved=tuple(dict.fromkeys(name for each in submissions for name in each.resolved)),
        request_withdrawn=bool(requests) and not any(requests),
    )


def _with_survivors(
    submissions: Sequence[Submission], checked: Sequence[CheckedFinding]
) -> Iterator[tuple[Submission, list[Finding]]]:
    """Each submission with its findings that are posted, alone or merged into another."""
    final = (each if each.merged_into is None else checked[each.merged_into] for each in checked)
    for submission in submissions:
        yield (
            submission,
            [each.finding for each in islice(final, len(submission.comments)) if not each.reason],
        )


def _request_stands(submission: Submission, survivors: Sequence[Finding]) -> bool:
    """A request for changes stands if a serious finding survives, or its most serious one does."""
    if not submission.comments:
        return True
    # A finding without a severity may have been the reason.
    mildest_that_blocks = max(RANKS[None], min(each.rank for each in submission.comments))
    return any(each.rank <= mildest_that_blocks for each in survivors)


def _summary(results: Sequence[tuple[Submission, list[Finding]]], count: int) -> str:
    """A pass's summary may mention any of its findings, so it is dropped if one of them is."""
    intact = [
        submission
        for submission, survivors in results
        if len(survivors) == len(submission.comments)
    ]
    if len(results) == 1 and intact:
        return intact[0].body
    objecting = [
        submission
        for submission in intact
        if submission.comments or submission.event == "REQUEST_CHANGES"
    ]
    main = _distinct(objecting)
    rest = [body for body in _distinct(intact) if body not in main]
    if not main and not count and len(rest) == 1 and len(intact) == len(results):
        return rest[0]
    counted = f"{plural(count, 'finding')}." if count else "No findings."
    notes = "\n\n".join(
        ["<details><summary>Notes from other passes</summary>", *rest, "</details>"]
    )
    return "\n\n".join([*(main or [counted]), *([notes] if rest else [])])


def _distinct(submissions: Sequence[Submission]) -> list[str]:
    return list(
        dict.fromkeys(filter(None, (submission.body.strip() for submission in submissions)))
    )
