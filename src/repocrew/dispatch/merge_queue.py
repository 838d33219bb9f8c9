"""Posts the checks that a merge queue requires on the merge commit that it has made."""

import re

from repocrew.dispatch.event_context import EventContext
from repocrew.github import CheckReport, CheckRun, Conclusion, NotFound

_PULL_NUMBER = re.compile(r"/pr-(\d{1,9})-[^/]*$")
_COPIED: tuple[Conclusion, ...] = ("success", "neutral", "skipped", "cancelled", "timed_out")
_NOT_RUN = CheckReport(
    title="Not run",
    summary="This agent did not finish a run on the pull request, and none runs in a merge queue.",
    conclusion="skipped",
)


async def answer_merge_group(ctx: EventContext) -> str:
    """Repeats each result from the pull request, whose diff the agents have judged already.

    A check without a result is skipped. It cannot be a required one, or GitHub would not have let
    the pull request into the queue.
    """
    event = ctx.event
    crew = await ctx.services.catalog.current(event.repository)
    reports = {m.handle: _NOT_RUN for m in crew.members if m.definition.triggers.checks_pulls}
    for run in sorted(await _runs_of_pull(ctx), key=lambda run: run.id):
        if run.conclusion:
            reports[run.name] = _repeated(run)
        else:
            reports.setdefault(run.name, _NOT_RUN)
    for name, report in reports.items():
        await ctx.post_check(name, event.check_sha, report)
    return f"Checks given to the merge group: {len(reports)}."


async def _runs_of_pull(ctx: EventContext) -> list[CheckRun]:
    """The delivery names the pull request only in the group's branch."""
    if not (named := _PULL_NUMBER.search(ctx.event.subject)):
        return []
    try:
        pull = await ctx.repo.pulls.get(int(named[1]))
    except NotFound:
        return []
    return await ctx.repo.checks.own(pull.head.sha)


def _repeated(run: CheckRun) -> CheckReport:
    return CheckReport(
        title=run.title or run.name,
        summary=f"This is [the result for the pull request]({run.html_url}), at {run.head_sha}.",
        conclusion=next((each for each in _COPIED if each == run.conclusion), "failure"),
    )
