"""A writer's mention of an agent that is at work reaches its running model.

The mention first queues a session, under all the usual rules. The running session passes it to its
model before the next turn, and withdraws the queued session only once the model has answered. So a
mention that comes too late, or whose turn fails, still gets its own session.
"""

import sqlalchemy as sa

from repocrew.agents.toolset import COMMITTING
from repocrew.context.session import SessionContext
from repocrew.github import NotFound
from repocrew.sessions.lease import Superseded
from repocrew.sessions.prompts.briefing import show_request
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Message
from repocrew.store import repositories, sessions, tables, usage
from repocrew.store.database import now
from repocrew.store.models import Session
from repocrew.store.usage import Spent

# Only the handover reads the text of a mention again.
_KEPT_CHARACTERS = 1_000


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
    """Runs after each answer. A model on its last turn could not act, so its mentions stay."""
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
    """Removes the queued sessions, and files their deliveries under the running one."""
    # The lock keeps them from being started meanwhile. A cancelled session cannot act on them.
    repositories.lock(db, running.repository.id)
    if not sessions.is_held(db, running):
        raise Superseded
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
