"""Limits how much one session may post."""

from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.store import writes
from repocrew.store.writes import Write
from repocrew.text.plural import plural

# For each kind of write: its cap, and its name in the refusal.
_CAPS = {"comment": (10, "comments"), "issue": (5, "issues"), "thread_reply": (50, "replies")}


async def check_cap(ctx: SessionContext, write: Write) -> bool:
    """Refuses a new write past the session's cap, and returns whether the write is new.

    The session's last post, which carries the receipt, is always allowed.
    """
    cap, noun = _CAPS[write.kind]
    cap = min(cap, ctx.agent.max_writes.get(write.kind, cap))
    made = await ctx.services.db.read(writes.keys_of, ctx.session.id, write.kind)
    is_new = write.key not in made
    if is_new and len(made) >= cap and not ctx.receipt:
        allowed = plural(cap, write.kind, noun)
        raise ToolError(f"A session may make {allowed}, and this one has.")
    return is_new
