"""Handles `/crew approve` and `/crew reject`."""

import asyncio
import re

from repocrew.dispatch.event_context import EventContext, TooEarly
from repocrew.sessions.permission import may_decide
from repocrew.store import approvals, sessions
from repocrew.store.approvals import Approval
from repocrew.store.models import Session
from repocrew.text.incoming import visible_prose
from repocrew.text.outgoing import code_span
from repocrew.triggers.commands import Command
from repocrew.triggers.events import Post

# An id must hold a digit, since "facade" and "decade" may begin a note.
_ID = re.compile(r"(?=.*\d)[0-9a-f]{5,20}")
_REJECTION = re.compile(r"^ *[/@]\S+ +reject\b[^\r\n]*", re.IGNORECASE | re.MULTILINE)


async def decide_by_comment(ctx: EventContext, command: Command) -> str | None:
    """Returns a reply, if one is called for."""
    event, word = ctx.event, command.argument
    here = await ctx.db.read(sessions.on_item, event.repository.id, ctx.item.number)
    session_by_id = {each.id: each for each in here}
    known = await ctx.db.read(approvals.of_sessions, list(session_by_id))
    if not known:
        return "Nothing here is waiting for approval."
    named = [each for each in known if each.short_id == word]
    if not named and _names_a_request(command):
        return f"There is no request {code_span(word[:40])} here, so nothing was decided."
    waiting = [
        each
        for each in named or known
        if each.state == "pending" and _is_newer_than(ctx, each, session_by_id[each.session_id])
    ]
    if len(waiting) > 1:
        choices = (f"`{e.short_id}` ({session_by_id[e.session_id].agent})" for e in waiting)
        return f"Several requests are waiting, so name one: {', '.join(choices)}."
    if not waiting:
        return None
    [approval] = waiting
    words = "".join(command.rest.split(maxsplit=1)[1:]) if named else command.rest
    approved = command.verb == "approve"
    decided = await decide_approval(
        ctx,
        session_by_id[approval.session_id],
        approval,
        approved=approved,
        note="" if approved else await asyncio.to_thread(_note, words, event.post),
        for_all=approved and words.lower().rstrip(".!") == "all",
    )
    return None if decided else "Only someone who could have started that agent may decide."


def _names_a_request(command: Command) -> bool:
    """Whether the argument looks like an id. A wrong id must not decide another request."""
    word = command.argument
    is_alone = len(command.rest.split()) == 1 and word.isalnum() and word != "all"
    return bool(_ID.fullmatch(word)) or (command.verb == "approve" and is_alone)


def _note(first_line: str, post: Post | None) -> str:
    """A rejection's note runs to the end of the comment."""
    _, *following = _REJECTION.split(post.body if post else "", maxsplit=1)
    return visible_prose("".join([first_line, *following])).strip()


def _is_newer_than(ctx: EventContext, approval: Approval, session: Session) -> bool:
    """Whether the comment is newer than the request, by GitHub's own ids or clock."""
    event, request = ctx.event, approval.comment
    if ctx.delivery.received_at < approval.requested_at:
        return False
    if request is None and session.state == "running":
        raise TooEarly  # The session is still posting its request.
    if request and event.post and event.post.kind == "comment":
        return event.post.id > request.id
    asked_at = (request and request.created_at) or approval.requested_at
    return event.at >= asked_at.replace(microsecond=0)


async def decide_approval(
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
        ctx.lifecycle.decide, approval, approved=approved, by=actor, note=note, for_all=for_all
    )
    return True
