"""Submitting a review."""

from functools import wraps
from typing import Annotated

from pydantic import Field

from repocrew.agents.toolset import ToolTraits
from repocrew.context.arguments import Listed, Names, Upper
from repocrew.context.session import SessionContext
from repocrew.github import ReviewEvent
from repocrew.review import submission
from repocrew.review.findings import Finding
from repocrew.review.judging import FindingVerdict
from repocrew.review.merging import CheckedReview, Submission
from repocrew.review.vetting import vet
from repocrew.tools.tool import Tool, tool

Findings = Annotated[tuple[Finding, ...], Listed, Field(max_length=1000)]


async def _checked(ctx: SessionContext, own: Submission) -> CheckedReview:
    """A Python agent's findings get only the checks in code."""
    submission.validate(ctx, own)
    checked: CheckedReview = await (ctx.check_review(own) if ctx.check_review else vet(ctx, [own]))
    return checked


async def _preview(ctx: SessionContext, **arguments: object) -> str:
    return submission.preview(ctx, await _checked(ctx, Submission.model_validate(arguments)))


@tool(preview=_preview)
async def submit_review(
    ctx: SessionContext,
    body: str = "",
    event: Annotated[ReviewEvent, Upper] = "COMMENT",
    comments: Findings = (),
    resolved: Annotated[Names, Field(description="Ids of your open findings now fixed")] = (),
) -> str:
    """Submit your one review: a short summary in `body`, and each finding in `comments`."""
    own = Submission(body=body, event=event, comments=comments, resolved=resolved)
    return await submission.submit(ctx, await _checked(ctx, own))


@wraps(submit_review.action)
async def _submit_pass(ctx: SessionContext, **arguments: object) -> str:
    submission.validate(ctx, Submission.model_validate(arguments))
    return "Received."


async def _judge(
    ctx: SessionContext, verdicts: Annotated[tuple[FindingVerdict, ...], Listed]
) -> str:
    return "Received."


# These tools end a pass and the check of findings. They post nothing, since the driver reads the
# result from their arguments. They count as writes so that they wait for the turn's reads.
_ENDS_CONVERSATION = ToolTraits(effect="write")
ENDING_TOOLS = {
    "pass": Tool("submit_review", submit_review.description, _submit_pass, _ENDS_CONVERSATION),
    "check": Tool(
        "judge_findings", "Give your verdict on each finding, once.", _judge, _ENDS_CONVERSATION
    ),
}
