"""Passes a writer's mention of a busy agent to the model of its running session.

The mention first queues a session, under all the usual rules. The running session passes it to its
model before the next turn, and withdraws the queued session only once the model has answered. So a
mention that comes too late, or whose turn fails, still gets its own session.
"""

import sqlalchemy as sa

from repocrew.agents.toolset import COMMITTING
from repocrew.context.session import SessionContext
from repocrew.github import NotFound
from repocrew.sessions import lease
from repocrew.sessions.prompts.briefing import show_request
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Message
from repocrew.store import approvals, linked_items, repositories, sessions, tables, usage
from repocrew.store.database import now
from repocrew.store.models import Origin, Session
from repocrew.store.usage import Spent

# Only the handover reads the text of a mention again.
_KEPT_CHARACTERS = 1_000


def session_to_steer(db: sa.Connection, agent: str, origin: Origin) -> int | None:
    """The running session whose model is to be given this mention, if there is one."""
    event = origin.event
    is_by_a_writer = not (origin.standing.restricted or event.by_bot)
    if origin.trigger != "mention" or origin.rerun_of or not (is_by_a_writer and event.number):
        return None
    on_the_work = linked_items.on_linked_items(db, event.repository.id, agent, event.number)
    running = sessions.where(db, on_the_work, tables.sessions.c.state == "running")
    steered = next(filter(_can_be_steered, running), None)
    # A session that has asked for approval is about to pause, though its state is still `running`.
    return steered.id if steered and not approvals.pending(db, [steered.id]) else None


def _can_be_steered(session: Session) -> bool:
    pull, agent = session.origin.event.pull, session.definition
    can_commit = bool(agent.granted_tools & COMMITTING) and not (pull and pull.from_fork)
    is_model_loop = not (agent.entry_point or session.parent_id)
    # Such a hook may refuse a request, but sees only the request that starts a session.
    has_prompt_hook = bool(agent.hooks_for("UserPromptSubmit"))
    is_restricted = session.origin.standing.restricted
    return can_commit and is_model_loop and not has_prompt_hook and not is_restricted


async def pass_on_mentions(ctx: SessionContext, journal: Journal) -> None:
    """Tells the model of the mentions that have come since its last turn."""
    if journal.transcript.told["last_turn"] or not ctx.agent.granted_tools & COMMITTING:
        return
    for queued in await ctx.services.db.read(_waiting_mentions, ctx.session):
        if queued.id in ctx.progress.steered_by:
            continue
        try:
            request = await show_request(ctx, queued.origin)
        except NotFound:
            continue  # Its review is gone, which must not fail the running session.
        event = queued.origin.event
        assert event.post
        lead = (
            f"While you work, {event.actor} adds this on #{event.number}. It is part of your task "
            "now, and where it differs from what was asked before, it wins."
        )
        post = event.post.model_copy(
            update={"body": event.post.body[:_KEPT_CHARACTERS], "body_before_edit": ""}
        )
        ctx.progress.steered_by[queued.id] = event.model_copy(update={"item": None, "post": post})
        ctx.progress.unanswered_steering.append(queued.id)
        await journal.record(Message(text=f"{lead}\n{request}", reason="steering"))


async def withdraw_answered(ctx: SessionContext, journal: Journal) -> None:
    """Runs after each answer. A last turn cannot act on a mention, so its session stays."""
    queued_ids = ctx.progress.unanswered_steering
    if queued_ids and not journal.transcript.told["last_turn"]:
        await ctx.services.db.write(withdraw, ctx.session, queued_ids)
    ctx.progress.unanswered_steering = []


def _waiting_mentions(db: sa.Connection, running: Session) -> list[Session]:
    row = tables.sessions.c
    here = (row.repository_id == running.repository.id) & (row.agent == running.agent)
    queued = sessions.where(db, here, row.state == "queued", row.trigger == "mention")
    return [each for each in queued if each.origin.steers == running.id]


def withdraw(db: sa.Connection, running: Session, queued_ids: list[int]) -> None:
    """Removes the queued sessions, and points their deliveries' decisions at the running one."""
    # The lock keeps them from starting meanwhile, and a cancelled session must leave them queued.
    repositories.lock(db, running.repository.id)
    lease.check(db, running)
    row, decisions = tables.sessions.c, tables.decisions
    unstarted = sa.and_(row.id.in_(queued_ids), row.state == "queued")
    removed = db.execute(
        tables.sessions.delete().where(unstarted).returning(row.id, row.created_at)
    )
    for queued_id, created_at in removed.all():
        db.execute(
            decisions.update()
            .where(decisions.c.session_id == queued_id)
            .values(session_id=running.id, reason=f"passed to its running session {running.id}")
        )
        db.execute(
            decisions.update()
            .where(decisions.c.put_off_by == queued_id)
            .values(put_off_by=running.id)
        )
        if created_at.date() == now().date():
            usage.add(db, running.repository.id, running.agent, Spent(-1, 0, 0))
