"""Takes what the passes submitted through every check, to the review that people see."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from repocrew.context.session import SessionContext
from repocrew.review.checks import CheckedFinding, FindingCode, check_findings, read_code
from repocrew.review.diff import pull_diff, pull_head, skipped_in
from repocrew.review.history import history_of
from repocrew.review.merging import CheckedReview, Submission, merge
from repocrew.review.repeats import find_repeats

# Gives a reason to each finding that it refutes.
Refute = Callable[[Sequence[CheckedFinding], FindingCode], Awaitable[None]]


async def vet(
    ctx: SessionContext, submissions: Sequence[Submission], refute: Refute | None = None
) -> CheckedReview:
    if not (findings := [finding for each in submissions for finding in each.comments]):
        return merge(submissions, [])
    diff, skipped = await pull_diff(ctx), await skipped_in(ctx)
    code = await read_code(await pull_head(ctx), diff, findings)
    checked = await check_findings(findings, code, skipped, ctx.agent.review.min_severity)
    if refute:
        # What an earlier review said is not posted again, so checking it would be wasted.
        standing = [each for each in checked if not each.reason]
        earlier = (await history_of(ctx, leaving_out_own=True)).findings
        found = await asyncio.to_thread(
            find_repeats, [each.finding for each in standing], earlier, diff
        )
        new = set(found.new.values())
        if to_check := [each for each in standing if each.finding in new]:
            await refute(to_check, code)
    return merge(submissions, checked)
