"""The rules for a run that has no item, and that nobody watches."""

import re

from repocrew.agents.toolset import COMMITTING, is_mcp
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.github import NotFound, PullRequest
from repocrew.posting.report_issue import reporting_session
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.store import sessions
from repocrew.tools.builtin import BUILT_IN
from repocrew.tools.items import labels_allowed
from repocrew.tools.tool import Json, Tool

NOTHING = "Nothing to report."
HAS_READ_OUTSIDERS = "Nobody watches this run, and it has read text that outsiders can write."

_NOTHING = re.compile(r"\W*(nothing( new)? to (report|say))?\W*", re.IGNORECASE)
_PROPOSING = COMMITTING | {"open_pull_request"}
_TRUSTED_RUN_EVENTS = ("push", "schedule", "workflow_dispatch")


def is_empty_report(answer: str, transcript: Transcript) -> bool:
    """Models often answer "Done." once they have posted, and that is no report either."""
    built_in = transcript.tools_run & BUILT_IN.keys()
    has_posted = any(BUILT_IN[name].traits.effect == "write" for name in built_in)
    if has_posted and answer.strip(" .\n").lower() == "done":
        return True
    return len(answer) < 100 and _NOTHING.fullmatch(answer) is not None


async def last_pull(ctx: SessionContext) -> PullRequest | None:
    """The pull request that an earlier run of this agent opened last."""
    db = ctx.services.db
    agent = (await db.read(reporting_session, ctx.session)).agent
    numbers = await db.read(sessions.unattended_pulls, ctx.repo.id, agent)
    if not numbers or numbers[0] == ctx.progress.opened_pull:
        return None
    try:
        return await ctx.repo.pulls.get(numbers[0])
    except NotFound:
        return None


async def check_call(
    ctx: SessionContext, transcript: Transcript, tool: Tool, arguments: Json
) -> list[str]:
    """Refuses a second pull request. Returns the reasons to ask a person first, if any."""
    if not ctx.session.origin.event.is_unattended:
        return []
    if tool.name in _PROPOSING and (pull := await last_pull(ctx)) and pull.state == "open":
        raise ToolError(
            f"Your pull request #{pull.number} is still open, so this run cannot commit or open "
            "another. Put what else needs changing in your report."
        )
    must_ask = _exceeds_outsiders_rights(ctx, tool, arguments) and _has_read_outsiders(
        ctx, transcript
    )
    return [HAS_READ_OUTSIDERS] if must_ask else []


def _exceeds_outsiders_rights(ctx: SessionContext, tool: Tool, arguments: Json) -> bool:
    """Comments and new issues are only words, and are capped, so they need no approval."""
    if tool.name in COMMITTING:
        return True
    if ctx.progress.approved_all:
        return False
    if tool.name == "update_issue":
        allowed = {name.casefold() for name in labels_allowed(ctx)}
        labels = {name.casefold() for name in arguments.get("add_labels", ())}
        changes = {name for name, value in arguments.items() if value} - {"number", "add_labels"}
        return bool(changes or labels - allowed)
    return tool.traits.pauses_from == "commits"


def _has_read_outsiders(ctx: SessionContext, transcript: Transcript) -> bool:
    if ctx.session.parent_id:
        return True  # Its task may quote whatever its caller has read.
    if (run := ctx.session.origin.event.run) and run.event not in _TRUSTED_RUN_EVENTS:
        return True  # Its prompt has the run's log, which may quote an issue or a comment.
    called = {result.name for result in transcript.results.values()}
    reaching_out = {"delegate", "fetch_url", *(["run_command"] if ctx.agent.egress else [])}
    reading = {
        name
        for name, tool in BUILT_IN.items()
        if tool.traits.effect == "read" and not tool.traits.trusted_output
    }
    return any(name in reaching_out or name in reading or is_mcp(name) for name in called)
