"""Reading what CI reported."""

from typing import Annotated

from pydantic import Field

from repocrew.context.arguments import Number
from repocrew.context.ci_results import show_checks, show_run_log
from repocrew.context.session import SessionContext
from repocrew.tools.tool import tool

Id = Annotated[int, Field(gt=0)]


@tool()
async def get_checks(ctx: SessionContext) -> str:
    """The check runs, commit statuses and workflow runs of the commit you see."""
    if (commit := ctx.workspace.base) is None:
        return "The repository is empty."
    return await show_checks(ctx, commit)


@tool()
async def get_workflow_run_log(
    ctx: SessionContext,
    run_id: Id,
    job_id: Id | None = None,
    start_line: Number | None = None,
    search: Annotated[str, Field(max_length=300)] = "",
) -> str:
    """The errors of each failed job in a workflow run, or of the job `job_id`.

    `start_line` pages through the log. `search` finds plain text, with `|` between alternatives.
    """
    return await show_run_log(ctx, run_id, job_id, start_line, search)
