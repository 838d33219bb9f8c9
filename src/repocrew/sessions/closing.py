"""What a session does for its model at the end: open the pull request, and post the answer."""

from repocrew.context.session import SessionContext
from repocrew.llm.answer import Call
from repocrew.sessions.gate import Gate
from repocrew.sessions.reporting.receipt import receipt
from repocrew.sessions.transcripts.steps import Stop
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.sessions.unattended import is_empty_report
from repocrew.store import sessions
from repocrew.store.models import Session
from repocrew.tools.builtin import BUILT_IN
from repocrew.tools.tool import Json
from repocrew.workspace.pull_template import filled_in, pull_template
from repocrew.workspace.workspace import Workspace


async def as_ended(ctx: SessionContext, stop: Stop) -> Session:
    """The session as it will be stored."""
    stored = await ctx.services.db.read(sessions.with_totals, ctx.session)
    if stop.conclusion == "success" and ctx.progress.review_refusal and not ctx.progress.reviewed:
        reason = f"The review could not be posted. {ctx.progress.review_refusal}"
        stop = Stop(conclusion="failure", reason=reason)
    return stored.model_copy(
        update={
            "progress": ctx.progress,
            "conclusion": stop.conclusion,
            "reason": stop.reason,
            "verdict": ctx.progress.verdict if stop.conclusion == "success" else None,
        }
    )


async def close(ctx: SessionContext, gate: Gate, transcript: Transcript, stop: Stop) -> None:
    """These calls pass the gate like any other. What a person has rejected is not asked again."""
    if stop.conclusion in {"cancelled", "timed_out"}:
        return
    if leaves_work_pending(ctx, gate):
        ctx.progress.incomplete = True
    # A delegate on its caller's branch leaves the pull request to the caller.
    needs_pull = ctx.progress.needs_pull and not ctx.session.shares_callers_work
    if needs_pull and "open_pull_request" not in transcript.rejected:
        await _open_pull_request(ctx, gate, stop)
    if not _should_post(ctx, transcript, stop.answer):
        return
    if ctx.answers_with_review and not _has_commented(ctx):
        await _call(ctx, gate, "submit_review", {"body": stop.answer})
    else:
        ctx.receipt = receipt(await as_ended(ctx, stop), ctx.workspace.edits)
        await _call(ctx, gate, "post_comment", {"body": stop.answer})


def _should_post(ctx: SessionContext, transcript: Transcript, answer: str) -> bool:
    if not answer or ctx.session.answers_a_caller or transcript.reply_was_rejected:
        return False
    # After a refused review, the answer would be posted in its place, without the findings.
    if ctx.progress.reviewed or ctx.progress.review_refusal:
        return False
    if _has_commented(ctx) and transcript.has_posted(answer):
        return False
    if ctx.session.number is not None:
        return True
    return ctx.session.origin.event.is_unattended and not is_empty_report(answer, transcript)


def _has_commented(ctx: SessionContext) -> bool:
    # What a Python agent returns is its result, whatever its code has posted before.
    return ctx.progress.last_reply is not None and not ctx.agent.entry_point


def leaves_work_pending(ctx: SessionContext, gate: Gate) -> bool:
    """Whether the agent has edits that it could commit, and that no caller gets back."""
    can_commit = "commit" in gate.tools or "push_fix" in gate.tools
    return ctx.workspace.has_pending_work and can_commit and not ctx.session.shares_callers_work


async def _open_pull_request(ctx: SessionContext, gate: Gate, stop: Stop) -> None:
    if "open_pull_request" in ctx.agent.disallowed_tools:
        ctx.progress.note(f"Its commits are on `{ctx.progress.branch}`, without a pull request.")
    else:
        await _call(ctx, gate, "open_pull_request", await _pull_request_text(ctx, stop))


async def _call(ctx: SessionContext, gate: Gate, name: str, arguments: Json) -> None:
    call = Call(id=f"closing-{ctx.progress.instruction}-{name}", name=name, arguments=arguments)
    result = await gate.run_own_call(call, BUILT_IN[name])
    if result.outcome != "done":
        ctx.progress.note(f"`{name}` did not go through. {result.text}")
        ctx.progress.incomplete = True


async def _pull_request_text(ctx: SessionContext, stop: Stop) -> Json:
    item = ctx.session.origin.event.item
    title = item.title if item else ctx.session.origin.task.strip().partition("\n")[0]
    unfinished = f"The session stopped early, so this may be unfinished. {stop.reason}"
    summary = stop.answer if stop.conclusion == "success" else unfinished
    template = await pull_template(Workspace(ctx.workspace.objects, ctx.session.origin.commit))
    return {
        "title": title.strip()[:200] or f"Changes by {ctx.agent.handle}",
        "body": filled_in(template, summary) if template else summary,
    }
