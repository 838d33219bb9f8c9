"""Turns what a model wrote into a body that is safe to post under the agent's name."""

import html

from yarl import URL

from repocrew.agents.definition import AgentDefinition
from repocrew.text.outgoing import clip, defuse
from repocrew.text.prose import mentions
from repocrew.tools.context import Context

# GitHub takes 65,536 characters; the rest is for the heading, the receipt and the marker.
MAX_TEXT = 56_000


def heading(agent: AgentDefinition) -> str:
    """All agents share one account, so each post says whose it is."""
    name = defuse(html.escape(" ".join(agent.display_name.split())), known=(), own_hosts=())
    if not (agent.avatar or "").startswith(("https://", "http://")):
        return f"<b>{name}</b>"
    source = html.escape("".join(str(agent.avatar).split()))
    return f'<img src="{source}" alt="" width="20" height="20" align="top"> <b>{name}</b>'


async def inert(ctx: Context, text: str, number: int | None = None, limit: int = MAX_TEXT) -> str:
    """The text without secrets, and without the power to notify strangers or load their images."""
    text = clip(ctx.services.redact(text), limit)
    number = number or ctx.session.number
    known = ctx.people.at_hand() if number == ctx.session.number else set()
    if number and mentions(text) - known:
        known |= await ctx.people.in_thread(number)
    github = URL(ctx.services.github.urls.web).host or ""
    return clip(defuse(text, known=known, own_hosts=[github]), limit)


def signed(ctx: Context, body: str) -> str:
    return "\n\n".join(filter(None, [heading(ctx.agent), body, ctx.receipt]))
