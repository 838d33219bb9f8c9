"""Handles the buttons of check runs. Each public function returns the delivery's outcome."""

import sqlalchemy as sa

from repocrew.dispatch.approval_replies import decide_approval
from repocrew.dispatch.event_context import EventContext
from repocrew.sessions.reporting.report import check_identity
from repocrew.sessions.rerun import rerun_request
from repocrew.sessions.start import NotStarted, StartRequest, start
from repocrew.store import approvals, deliveries, sessions, writes
from repocrew.store.deliveries import Decision
from repocrew.store.models import Session

WRITERS_ONLY = "Only people with write access may press that."


async def press_button(ctx: EventContext) -> str:
    """Handles Approve, Reject and Re-run on one check run."""
    event = ctx.event
    write = await ctx.db.read(writes.find, event.check_key)
    if not (write and write.session_id and write.repository_id == event.repository.id):
        return "That check run is no session's."
    if not await ctx.by_writer():
        return WRITERS_ONLY
    session = await ctx.db.read(sessions.get, write.session_id)
    if event.kind == "rerun":
        return await _rerun(ctx, session)
    history = await ctx.db.read(approvals.of_sessions, [session.id])
    is_current = write.subject == check_identity(session, history)
    is_pending = bool(history) and history[-1].state == "pending"
    if not (is_current and is_pending and event.subject in {"approve", "reject"}):
        return "That button's request is no longer waiting."
    if await decide_approval(ctx, session, history[-1], approved=event.subject == "approve"):
        return f"{event.actor} pressed {event.subject} for session {session.id}."
    return f"{event.actor} could not have started that agent."


async def rerun_all(ctx: EventContext) -> str:
    """Handles "Re-run all checks" on a commit."""
    if not await ctx.by_writer():
        return WRITERS_ONLY
    outcomes = []
    for run in await ctx.repo.checks.own(ctx.event.check_sha):
        write = await ctx.db.read(writes.find, run.external_id)
        if write and write.session_id and write.repository_id == ctx.event.repository.id:
            session = await ctx.db.read(sessions.get, write.session_id)
            outcomes.append(f"{session.agent}: {await _rerun(ctx, session)}")
    return " ".join(outcomes) or "No session has a check on that commit."


async def _rerun(ctx: EventContext, session: Session) -> str:
    actor, delivery_id = ctx.event.actor, ctx.delivery.id
    crew, role = await ctx.services.catalog.current(session.repository), await ctx.role(actor)

    def start_once(db: sa.Connection, request: StartRequest) -> None:
        if all(each.agent != session.agent for each in deliveries.decisions_for(db, delivery_id)):
            started = start(db, ctx.lifecycle, request, crew.policy)
            decision = Decision(agent=session.agent, reason="run again", session_id=started)
            deliveries.add_decisions(db, delivery_id, [decision])

    try:
        request = await rerun_request(
            ctx.services, crew, session, login=actor, role=role, delivery_id=delivery_id
        )
        await ctx.db.write(start_once, request)
    except NotStarted as refusal:
        return f"Not run again: {refusal}."
    return "It was run again."
