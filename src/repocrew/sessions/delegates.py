"""The agents to which a session may hand a task, and how they are described to its model."""

import re

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.spelling import slug
from repocrew.catalog import Member
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext

MAX_DESCRIPTION = 1_500
MAX_LISTING = 30_000

_WHEN_TO_USE = re.compile(r"^#{1,6} *When to use\b.*\n((?:(?!#{1,6} ).*\n?)*)", re.I | re.M)


def _candidates(ctx: SessionContext) -> list[AgentDefinition]:
    startable = (member.definition for member in ctx.crew.members if member.can_start)
    others = (agent for agent in startable if agent.handle != ctx.agent.handle)
    willing = [agent for agent in others if not agent.disable_model_invocation]
    if ctx.agent.delegates is None:
        return willing
    named = set(map(slug, ctx.agent.delegates))
    return [agent for agent in willing if named & {agent.handle, slug(agent.name)}]


def listing(ctx: SessionContext) -> str:
    agents = _candidates(ctx)
    if not agents:
        return ""
    room = min(MAX_DESCRIPTION, MAX_LISTING // len(agents))
    lines = [f"- {agent.handle}: {_purpose(agent)[:room]}" for agent in agents]
    return "\n".join(["# Agents that `delegate` runs\n", *lines])


def _purpose(agent: AgentDefinition) -> str:
    """The description comes last, since its `<example>` tags can be long and may be cut."""
    section = _WHEN_TO_USE.search(agent.instructions)
    parts = [
        "(Works in the background.)" if agent.background else "",
        f"When to use: {section[1][: MAX_DESCRIPTION // 3]}" if section else "",
        agent.description,
    ]
    return " ".join(" ".join(parts).split())


def choose(ctx: SessionContext, name: str) -> Member:
    member, agents = ctx.crew.find(name.strip().lstrip("@")), _candidates(ctx)
    if member is None or member.definition not in agents:
        handles = ", ".join(agent.handle for agent in agents) or "none"
        raise ToolError(
            f"You cannot delegate to `{name[:100]}`. These agents take tasks: {handles}."
        )
    return member
