"""Keeps the App's own bookkeeping out of what a model reads."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from repocrew.agents.toolset import COMMITTING
from repocrew.context.session import SessionContext
from repocrew.github import Comment, marker_of, without_marker
from repocrew.store.tables import sessions, writes

_RECEIPT = re.compile(r"<details><summary>[^\n]*</summary>\n\n- Agent: `.*?</details>", re.DOTALL)
# Approval requests hold whole diffs. They are matched by text, as their rows can expire.
_APPROVAL = re.compile(
    r"[^\n]*</b>\n\n(?:Waiting for approval to run|\w+(?: by `[^`\n]+`)?:) `\w+` \(id `\w+`\)\."
)


async def without_bookkeeping(ctx: SessionContext, comments: Sequence[Comment]) -> list[Comment]:
    """Drops our status comments and requests for approval, and the receipts on our answers.

    An agent that can commit reads no outsider's comment, except from the item's author. Our answers
    to such a comment may quote it, so they are dropped as well.
    """
    markers = [marker for each in comments if (marker := each.marker(ctx.bot_login))]
    if not markers:
        return list(comments)
    dropped = await ctx.services.db.read(_dropped_markers, ctx, markers)
    kept = []
    for comment in comments:
        if comment.author.login != ctx.bot_login:
            kept.append(comment)
        elif marker_of(comment.body) not in dropped and not _APPROVAL.match(comment.body):
            body = _RECEIPT.sub("", without_marker(comment.body)).rstrip()
            kept.append(comment.model_copy(update={"body": body}))
    return kept


def _dropped_markers(db: sa.Connection, ctx: SessionContext, markers: Sequence[str]) -> set[str]:
    unwanted = writes.c.kind == "notice"
    if ctx.agent.granted_tools & COMMITTING and not ctx.restricted:
        item = ctx.session.origin.event.item
        author = item.author.lower() if item else ""
        unwanted |= sessions.c.restricted & (sessions.c.person != author)
    query = sa.select(writes.c.key).outerjoin(sessions).where(writes.c.key.in_(markers), unwanted)
    return set(db.scalars(query))
