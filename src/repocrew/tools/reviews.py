"""Submitting a review."""

from typing import Annotated

from pydantic import Field

from repocrew.context.arguments import Listed, Names, Upper
from repocrew.context.session import SessionContext
from repocrew.github import ReviewEvent
from repocrew.review import submission
from repocrew.review.findings import Finding
from repocrew.tools.tool import tool

Findings = Annotated[tuple[Finding, ...], Listed, Field(max_length=1000)]


@tool(preview=submission.preview)
async def submit_review(
    ctx: SessionContext,
    body: str = "",
    event: Annotated[ReviewEvent, Upper] = "COMMENT",
    comments: Findings = (),
    resolved: Annotated[Names, Field(description="Ids of your open findings now fixed")] = (),
) -> str:
    """Submit your one review: a short summary in `body`, and each finding in `comments`."""
    return await submission.submit(ctx, body, event, comments, resolved)
