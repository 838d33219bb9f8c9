"""Turns what a model wrote into a body that is safe to post under the agent's name."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass

from yarl import URL

from repocrew.agents.definition import AgentDefinition
from repocrew.text.offload import offloaded
from repocrew.text.outgoing import clip, defuse
from repocrew.text.prose import mentions
from repocrew.text.redaction import Redactor
from repocrew.tools.context import Context

# GitHub takes 65,536 characters; the rest is for the heading, the receipt and the marker.
MAX_TEXT = 56_000
MAX_TITLE = 256
_AT_A_NAME = re.compile(r"(?<![A-Za-z0-9])@(?=[A-Za-z0-9])")


@dataclass(frozen=True)
class Voice:
    """How a session speaks in one thread."""

    redact: Redactor
    # The logins that it may notify, and the host from which it may show images.
    known: Collection[str]
    github_host: str

    def inert(self, text: str, limit: int = MAX_TEXT) -> str:
        """Without secrets, and without the power to notify strangers or load their images."""
        text = clip(self.redact(text), limit)
        return clip(defuse(text, known=self.known, own_hosts=[self.github_host]), limit)


async def voice_for(ctx: Context, *texts: str, number: int | None = None) -> Voice:
    """Asks GitHub who is in the thread only if the texts name someone who might be."""
    is_own = number in (None, ctx.session.number)
    known = ctx.people.at_hand() if is_own else set()
    is_new = is_own and ctx.session.origin.event.kind == "opened"
    number = number or ctx.session.number
    if number and not is_new and await _names_in(texts) - known:
        known |= await ctx.people.in_thread(number)
    return Voice(ctx.services.redact, known, URL(ctx.services.github.urls.web).host or "")


async def inert(ctx: Context, text: str, number: int | None = None, limit: int = MAX_TEXT) -> str:
    voice = await voice_for(ctx, text, number=number)
    return await offloaded(lambda: voice.inert(text, limit), text)


def inert_title(ctx: Context, text: str) -> str:
    """A title is not Markdown, so tags and brackets stay as they are."""
    line = " ".join(ctx.services.redact(text).split())
    return _AT_A_NAME.sub("@\N{ZERO WIDTH SPACE}", line)[:MAX_TITLE]


async def mention_details(*texts: str) -> dict[str, list[str]]:
    """Kept with a write, since a mention that is defused on GitHub can still call an agent."""
    return {"mentions": sorted(await _names_in(texts))}


async def _names_in(texts: Collection[str]) -> set[str]:
    heads = [text[:MAX_TEXT] for text in texts if "@" in text]
    return await offloaded(lambda: {name for text in heads for name in mentions(text)}, *heads)


def heading(agent: AgentDefinition) -> str:
    """All agents share one account, so each post says whose it is."""
    name = defuse(html.escape(" ".join(agent.display_name.split())), known=(), own_hosts=())
    if not (agent.avatar or "").startswith(("https://", "http://")):
        return f"<b>{name}</b>"
    source = html.escape("".join(str(agent.avatar).split()))
    return f'<img src="{source}" alt="" width="20" height="20" align="top"> <b>{name}</b>'


def signed(ctx: Context, body: str) -> str:
    return "\n\n".join(filter(None, [heading(ctx.agent), body, ctx.receipt]))
