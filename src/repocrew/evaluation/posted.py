"""The findings that a review put on the simulated pull request."""

from repocrew.evaluation.cases import Remark
from repocrew.github import marker_of, without_marker
from repocrew.playground.launch import Launched
from repocrew.review.history import PastReview
from repocrew.store import writes
from repocrew.store.database import Database


async def posted_findings(db: Database, launched: Launched, handle: str) -> list[Remark]:
    """Inline findings come from the simulator, and those in the body from the stored review."""
    repository, number = launched.repository, launched.number
    assert number
    comments = await repository.review_comments(number)
    inline = [
        Remark(
            path=comment["path"],
            line=comment["line"],
            start_line=comment["start_line"],
            body=without_marker(comment["body"]),
        )
        for comment in comments
    ]
    markers = {marker_of(comment["body"]) for comment in comments}
    in_body = [
        Remark.model_validate(finding, from_attributes=True)
        for write in await db.read(writes.reviews_by, repository.id, number, handle)
        if write.result
        for finding in PastReview.model_validate(write.details).findings
        if finding.marker(handle) not in markers
    ]
    return inline + in_body
