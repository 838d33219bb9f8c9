"""Skills: `SKILL.md` files of the default branch, in the prompt or read on demand."""

import asyncio
from posixpath import dirname

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files.parsing import parse_agent
from repocrew.agents.spelling import suggestion
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.text.outgoing import clip_middle
from repocrew.tools.tool import tool
from repocrew.workspace.workspace import Workspace

MAX_LISTED = 50
MAX_DESCRIPTION = 300
MAX_BYTES_IN_PROMPT = 100_000


@tool()
async def load_skill(ctx: SessionContext, name: str) -> str:
    """Read the instructions of one of this repository's skills."""
    skill = await _read(ctx, name)
    if skill.disable_model_invocation and name not in ctx.agent.skills:
        raise ToolError(f"The skill `{name}` is only for agents that name it.")
    return _shown(ctx, name, skill)


class SkillsExtension(Extension):
    def __init__(self, ctx: SessionContext, *, on_demand: bool) -> None:
        self._ctx = ctx
        self._on_demand = on_demand

    async def instructions(self) -> str:
        named = [await self._named(name) for name in dict.fromkeys(self._ctx.agent.skills)]
        text = "\n\n".join(filter(None, named))
        if len(text.encode()) > MAX_BYTES_IN_PROMPT:
            self._ctx.progress.note(f"The skills were cut to {MAX_BYTES_IN_PROMPT:,} bytes.")
        others = await self._others() if self._on_demand else ""
        return f"{clip_middle(text, MAX_BYTES_IN_PROMPT)}\n\n{others}"

    async def _named(self, name: str) -> str:
        try:
            return _shown(self._ctx, name, await _read(self._ctx, name))
        except ToolError as error:
            self._ctx.progress.note(str(error))
            return ""

    async def _others(self) -> str:
        ctx, lines = self._ctx, []
        for name in sorted(ctx.crew.skills.keys() - set(ctx.agent.skills))[:MAX_LISTED]:
            try:
                skill = await _read(ctx, name)
            except ToolError:
                continue
            if not skill.disable_model_invocation:
                lines.append(f"- {name}: {' '.join(skill.description.split())[:MAX_DESCRIPTION]}")
        return "\n".join(["# Skills that `load_skill` reads\n", *lines]) if lines else ""


async def _read(ctx: SessionContext, name: str) -> AgentDefinition:
    """A skill has the same format as an agent file, so the same reader handles it."""
    if (path := ctx.crew.skills.get(name)) is None:
        hint = suggestion(name, ctx.crew.skills)
        raise ToolError(f"There is no skill `{name[:100]}` on the default branch.{hint}")
    content = await Workspace(ctx.workspace.objects, ctx.crew.commit).read_bytes(path)
    file = await asyncio.to_thread(parse_agent, path, content or b"", "skill")
    if not file.definition.instructions:
        why = file.errors[0].message if file.errors else "It is empty."
        raise ToolError(f"The skill `{name}` cannot be read. {why}")
    return file.definition


def _shown(ctx: SessionContext, name: str, skill: AgentDefinition) -> str:
    return f"# Skill: {name} (in {dirname(ctx.crew.skills[name])})\n\n{skill.instructions}"
