"""Shows people at once what became of their request."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from repocrew.agents.spelling import suggestion
from repocrew.catalog import Crew, Member
from repocrew.dispatch.event_context import EventContext
from repocrew.github import CheckReport, NotFound, Refused
from repocrew.sessions.reporting.receipt import safe_line
from repocrew.store import linked_items
from repocrew.store.deliveries import Decision
from repocrew.text.outgoing import code_span, fenced
from repocrew.triggers.commands import ASSIGNING_VERBS, Addressed
from repocrew.triggers.matching import assigned_by_label, names_of

MAX_ERRORS_SHOWN = 10


async def acknowledge(
    ctx: EventContext, crew: Crew, addressed: Addressed, decisions: Sequence[Decision]
) -> None:
    event, commanded = ctx.event, addressed.commanded
    labelled = {assigned_by_label(event.subject)} if event.kind == "labeled" else set()
    named = addressed.names | commanded | labelled
    asked_for = {m.handle: m for m in crew.members if names_of(m.definition) & named}
    if any(each.session_id for each in decisions if each.agent in asked_for):
        await _react(ctx)
    if ctx.item.is_pull:
        await asyncio.gather(
            *(_post_not_started_check(ctx, each) for each in decisions if each.blocked)
        )
    by_agent = {each.agent: each for each in decisions}
    for handle, member in asked_for.items():
        decision = by_agent.get(handle)
        if decision and decision.session_id:
            await _explain_if_queued_behind_approval(ctx, decision)
            continue
        ordered = any(addressed.says(verb, names_of(member.definition)) for verb in ASSIGNING_VERBS)
        text = _refusal(member, decision, ordered=ordered)
        # Only writers get an answer, or anyone could make the App post without limit.
        if text and await ctx.by_writer():
            await ctx.reply(handle, text)
    for name in commanded:
        if crew.find(name) is None:
            problem = f"There is no agent {code_span(name[:50])} here" if name else "Name an agent"
            hint = suggestion(name, (each.handle for each in crew.members))
            await ctx.reply(name, f"{problem}.{hint} `/crew help` lists the agents and commands.")


def _refusal(member: Member, decision: Decision | None, *, ordered: bool) -> str | None:
    """A mention that starts nothing is answered only if a person can fix the cause."""
    if member.errors:
        errors = fenced("\n".join(member.errors[:MAX_ERRORS_SHOWN]))
        return f"`{member.handle}` cannot start:\n\n{errors}"
    if decision and (decision.blocked or ordered):
        return _did_not_start(decision)
    return None


def _did_not_start(decision: Decision) -> str:
    return f"`{decision.agent}` did not start: {safe_line(decision.reason)}."


async def _react(ctx: EventContext) -> None:
    post = ctx.event.post
    # GitHub's REST API has no reactions for a review's body.
    if post and post.kind != "review":
        with suppress(Refused, NotFound):
            await ctx.repo.issues.react(post.kind, post.id)


async def _explain_if_queued_behind_approval(ctx: EventContext, decision: Decision) -> None:
    repository_id, number = ctx.event.repository.id, ctx.item.number
    here = await ctx.db.read(linked_items.sessions_on, repository_id, decision.agent, number)
    ahead = takewhile(lambda each: each.id != decision.session_id, here)
    if waiting := await ctx.awaiting_approval(ahead):
        await ctx.reply(
            decision.agent,
            f"This is queued: `{decision.agent}` is waiting for approval in session "
            f"{min(waiting)}. Answer that, or end both with `/crew cancel {decision.agent}`.",
        )


async def _post_not_started_check(ctx: EventContext, decision: Decision) -> None:
    pull = ctx.item.pull or (await ctx.item_now()).pull
    assert pull
    summary = _did_not_start(decision)
    report = CheckReport(title="Not started", summary=summary, conclusion="action_required")
    with suppress(Refused, NotFound):
        await ctx.post_check(decision.agent, pull.head_sha, report)
