"""What the check of findings is shown, and what its verdicts do."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field

from repocrew.review.checks import CheckedFinding, FindingCode
from repocrew.text.incoming import as_data
from repocrew.text.outgoing import clip_middle

SURROUNDING_LINES = 12
MAX_FINDING_BYTES = 3_000
MAX_REASON_LENGTH = 1_000


class FindingVerdict(BaseModel, frozen=True):
    finding: int = Field(description="Its number, counted from 1")
    keep: bool
    reason: str = Field("", description="The evidence, in one sentence")


def batches(
    checked: Sequence[CheckedFinding], code: FindingCode, room: int
) -> Iterator[tuple[list[CheckedFinding], str]]:
    """The findings and their text, in one batch unless they are too many for one prompt."""
    batch: list[CheckedFinding] = []
    text = ""
    for each in checked:
        if batch and len(text) + len(_show(each, len(batch) + 1, code)) > room:
            yield batch, text
            batch, text = [], ""
        batch.append(each)
        text += _show(each, len(batch), code)
    yield batch, text


def apply_verdicts(batch: Sequence[CheckedFinding], verdicts: Sequence[FindingVerdict]) -> None:
    """A finding is dropped only if every verdict on it rejects it."""
    kept = {each.finding for each in verdicts if each.keep}
    for each in verdicts:
        if 1 <= each.finding <= len(batch) and each.finding not in kept:
            evidence = each.reason.strip()[:MAX_REASON_LENGTH]
            batch[each.finding - 1].reason = f"Refuted: {evidence}" if evidence else "Refuted."


def _show(checked: CheckedFinding, number: int, code: FindingCode) -> str:
    finding = checked.finding
    claim = as_data("finding", clip_middle(finding.text(exact=False), MAX_FINDING_BYTES))
    rows = clip_middle(code.surroundings(finding, SURROUNDING_LINES), MAX_FINDING_BYTES)
    parts = [f"Finding {number}:", claim, *([as_data("its code", rows)] if rows else [])]
    return "\n".join(parts) + "\n\n"
