"""Answers to a request for approval, by comment or by button, and the check run's Re-run."""

import asyncio
import re
from collections.abc import Sequence

import sqlalchemy as sa

from repocrew.dispatch.event_context import EventContext
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.permission import may_decide
from repocrew.sessions.reporting.report import check_identity
from repocrew.sessions.rerun import rerun_request
from repocrew.sessions.start import NotStarted, StartRequest, start
from repocrew.store import approvals, deliveries, sessions, writes
from repocrew.store.approvals import Approval
from repocrew.store.deliveries import Decision
from repocrew.store.models import Session
from repocrew.text.incoming import visible_prose
from repocrew.text.outgoing import code_span
from repocrew.triggers.commands import Command
from repocrew.triggers.events import Post

# An id must hold a digit, since "facade" and "decade" may begin a note.
_ID = re.compile(r"(?=.*\d)[0-9a-f]{5,20}")
_REJECTION = re.compile(r"^ *[/@]\S+ +reject\b[^\r\n]*", re.IGNORECASE | re.MULTILINE)


class TooEarly(Exception):
    """A delivery arrived before the thing it refers to is visible, and must be retried."""


async def decide_by_comment(
    lifecycle: Lifecycle, ctx: EventContext, command: Command
) -> str | None:
    """Returns a reply, if one is called for."""
    event, word = ctx.event, command.argument
    here = await ctx.db.read(sessions.on_item, event.repository.id, ctx.item.number)
    owners = {each.id: each for each in here}
    known = await ctx.db.read(approvals.of_sessions, list(owners))
    if not known:
        return "Nothing here is waiting for approval."
    named = [each for each in known if each.short_id == word]
    if not named and _names_a_request(command):
        return f"There is no request {code_span(word[:40])} here, so nothing was decided."
    waiting = [
        each
        for each in named or known
        if each.state == "pending" and _answers(ctx, each, owners[each.session_id])
    ]
    if len(waiting) > 1:
        choices = (f"`{each.short_id}` ({owners[each.session_id].agent})" for each in waiting)
        return f"Several requests are waiting, so name one: {', '.join(choices)}."
    if not waiting:
        return None
    words = "".join(command.rest.split(maxsplit=1)[1:]) if named else command.rest
    approved = command.verb == "approve"
    decided = await _decide(
        lifecycle,
        ctx,
        owners[waiting[0].session_id],
        waiting[0],
        approved=approved,
        note="" if approved else await asyncio.to_thread(_note, words, event.post),
        for_all=approved and words.lower().rstrip(".!") == "all",
    )
    return None if decided else "Only someone who could have started that agent may decide."


def _names_a_request(command: Command) -> bool:
    """Tells a mistyped or outdated id from a remark, so that it decides no other request."""
    word = command.argument
    is_alone = len(command.rest.split()) == 1 and word.isalnum() and word != "all"
    return bool(_ID.fullmatch(word)) or (command.verb == "approve" and is_alone)


def _note(first_line: str, post: Post | None) -> str:
    """A rejection's note runs to the end of the comment."""
    _, *following = _REJECTION.split(post.body if post else "", maxsplit=1)
    return visible_prose("".join([first_line, *following])).strip()


def _answers(ctx: EventContext, approval: Approval, session: Session) -> bool:
    """Whether the comment is newer than the request, by GitHub's own ids or clock."""
    event, request = ctx.event, approval.comment
    if ctx.delivery.received_at < approval.requested_at:
        return False
    if request is None and session.state == "running":
        raise TooEarly
    if request and event.post and event.post.kind == "comment":
        return event.post.id > request.id
    asked_at = (request and request.created_at) or approval.requested_at
    return event.at >= asked_at.replace(microsecond=0)


async def _decide(
    lifecycle: Lifecycle,
    ctx: EventContext,
    session: Session,
    approval: Approval,
    *,
    approved: bool,
    note: str = "",
    for_all: bool = False,
) -> bool:
    """Returns False if this person may not decide."""
    actor = ctx.event.actor
    if not await may_decide(ctx.services.github, session, actor, await ctx.role(actor)):
        return False
    await ctx.db.write(
        lifecycle.decide, approval, approved=approved, by=actor, note=note, for_all=for_all
    )
    return True


async def press_button(lifecycle: Lifecycle, ctx: EventContext) -> str:
    """Handles a check run's button, and returns the delivery's outcome."""
    event = ctx.event
    write = await ctx.db.read(writes.find, event.check_key)
    if not (write and write.session_id and write.repository_id == event.repository.id):
        return "That check run is no session's."
    if not await ctx.by_writer():
        return "Only people with write access may press that."
    session = await ctx.db.read(sessions.get, write.session_id)
    if event.kind == "rerun":
        return await _rerun(lifecycle, ctx, session)
    history = await ctx.db.read(approvals.of_sessions, [session.id])
    is_current = write.subject == check_identity(session, history)
    if not (is_current and _waits(history) and event.subject in {"approve", "reject"}):
        return "That button's request is no longer waiting."
    approved = event.subject == "approve"
    if await _decide(lifecycle, ctx, session, history[-1], approved=approved):
        return f"{event.actor} pressed {event.subject} for session {session.id}."
    return f"{event.actor} could not have started that agent."


def _waits(history: Sequence[Approval]) -> bool:
    return bool(history) and history[-1].state == "pending"


async def rerun_all(lifecycle: Lifecycle, ctx: EventContext) -> str:
    """Handles "Re-run all checks", and returns the delivery's outcome."""
    if not await ctx.by_writer():
        return "Only people with write access may press that."
    outcomes = []
    for run in await ctx.repo.checks.own(ctx.event.check_sha):
        write = await ctx.db.read(writes.find, run.external_id)
        if write and write.session_id and write.repository_id == ctx.event.repository.id:
            session = await ctx.db.read(sessions.get, write.session_id)
            outcomes.append(f"{session.agent}: {await _rerun(lifecycle, ctx, session)}")
    return " ".join(outcomes) or "No session has a check on that commit."


async def _rerun(lifecycle: Lifecycle, ctx: EventContext, session: Session) -> str:
    actor, delivery_id = ctx.event.actor, ctx.delivery.id
    crew, role = await ctx.services.catalog.current(session.repository), await ctx.role(actor)

    def start_once(db: sa.Connection, request: StartRequest) -> None:
        if all(each.agent != session.agent for each in deliveries.decisions_for(db, delivery_id)):
            started = start(db, lifecycle, request, crew.policy)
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
