"""The agents to which a session may hand a task, and how they are described to its model."""

import re

from repocrew.agents.definition import AgentDefinition
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.sessions.permission import is_allowed_caller
from repocrew.triggers.access import access_objection

MAX_DESCRIPTION = 1_500
MAX_LISTING = 30_000

_WHEN_TO_USE = re.compile(r"^#{1,6} *When to use\b.*\n((?:(?!#{1,6} ).*\n?)*)", re.I | re.M)


def _candidates(ctx: SessionContext) -> list[AgentDefinition]:
    startable = (member.definition for member in ctx.crew.members if member.can_start)
    others = (agent for agent in startable if agent.handle != ctx.agent.handle)
    return [agent for agent in others if not agent.disable_model_invocation]


def listing(ctx: SessionContext) -> str:
    agents = _candidates(ctx)
    if not agents:
        return ""
    room = min(MAX_DESCRIPTION, MAX_LISTING // len(agents))
    lines = [f"- {agent.handle}: {_purpose(agent)[:room]}" for agent in agents]
    return "\n".join(["# Agents that `delegate` runs\n", *lines])


def _purpose(agent: AgentDefinition) -> str:
    """The description holds any `<example>` tags, and comes last in case it must be cut."""
    section = _WHEN_TO_USE.search(agent.instructions)
    parts = [
        "(Works in the background.)" if agent.background else "",
        f"When to use: {section[1][: MAX_DESCRIPTION // 3]}" if section else "",
        agent.description,
    ]
    return " ".join(" ".join(parts).split())


async def choose(ctx: SessionContext, name: str) -> AgentDefinition:
    """The agent of that name, if the person behind the session could have started it."""
    member, agents = ctx.crew.find(name.strip().lstrip("@")), _candidates(ctx)
    if member is None or member.definition not in agents:
        handles = ", ".join(agent.handle for agent in agents) or "none"
        raise ToolError(
            f"You cannot delegate to `{name[:100]}`. These agents take tasks: {handles}."
        )
    if reason := await _objection(ctx, member.definition):
        person = ctx.session.origin.standing.person
        raise ToolError(f"{person} may not start {member.handle}: {reason}.")
    return member.definition


async def _objection(ctx: SessionContext, agent: AgentDefinition) -> str | None:
    origin = ctx.session.origin
    person, by_operator = origin.standing.person, origin.standing.by_operator
    role = "admin" if by_operator else await ctx.repo.role(person)
    if miss := access_objection(agent, "mention", role, origin.event.item):
        return miss.reason
    github, repository = ctx.services.github, ctx.session.repository
    if by_operator or await is_allowed_caller(github, repository, agent, person):
        return None
    return "they are not in its `allowed_callers`"
