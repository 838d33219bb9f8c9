"""Prepares a session's text for the thread that it is posted in."""

from collections.abc import Collection

from yarl import URL

from repocrew.context.session import SessionContext
from repocrew.posting.sanitizer import MAX_TEXT, Sanitizer, heading
from repocrew.text.offload import offloaded
from repocrew.text.prose import mentions

MAX_TITLE = 256


async def sanitizer_for(ctx: SessionContext, *texts: str, number: int | None = None) -> Sanitizer:
    """GitHub is asked who is in the thread only if the texts mention someone not yet known."""
    is_own = number in (None, ctx.session.number)
    known = ctx.people.known_logins() if is_own else set()
    is_new = is_own and ctx.session.origin.event.kind == "opened"
    number = number or ctx.session.number
    if number and not is_new and await _mentioned_in(texts) - known:
        known |= await ctx.people.in_thread(number)
    return Sanitizer(ctx.services.redact, known, URL(ctx.services.github.urls.web).host or "")


async def sanitize(
    ctx: SessionContext, text: str, number: int | None = None, limit: int = MAX_TEXT
) -> str:
    sanitizer = await sanitizer_for(ctx, text, number=number)
    return await offloaded(lambda: sanitizer.sanitize(text, limit), text)


def sanitize_title(ctx: SessionContext, text: str) -> str:
    """A title is not Markdown, and notifies nobody, so only secrets are taken out."""
    return " ".join(ctx.services.redact(text).split())[:MAX_TITLE]


async def mention_details(*texts: str) -> dict[str, list[str]]:
    """The mentions are stored with a write, since a defused mention can still start an agent."""
    return {"mentions": sorted(await _mentioned_in(texts))}


async def _mentioned_in(texts: Collection[str]) -> set[str]:
    clipped = [text[:MAX_TEXT] for text in texts if "@" in text]
    return await offloaded(lambda: {name for text in clipped for name in mentions(text)}, *clipped)


def signed(ctx: SessionContext, body: str) -> str:
    return "\n\n".join(filter(None, [heading(ctx.agent), body, ctx.receipt]))
