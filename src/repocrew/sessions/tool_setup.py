"""The tools and extensions of one session. What an agent does not declare is never built."""

from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from functools import partial

from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension, SideCaller
from repocrew.extensions.fetching import fetch_url
from repocrew.extensions.hooks.events import HooksExtension
from repocrew.extensions.hooks.running import HookRunner
from repocrew.extensions.mcp.servers import McpExtension
from repocrew.extensions.memory import MemoryExtension, remember
from repocrew.extensions.path_rules import PathRulesExtension
from repocrew.extensions.programs import ProgramFiles
from repocrew.extensions.secrets import egress_of
from repocrew.extensions.skills import SkillsExtension, load_skill
from repocrew.sessions.delegation import MAX_DEPTH, Delegation
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.transcripts.hook_transcript import transcript_for_hooks
from repocrew.tools.builtin import BUILT_IN, offered_names
from repocrew.tools.tool import Tool


async def set_up_tools(
    ctx: SessionContext, model: SideCaller, lifecycle: Lifecycle, stack: AsyncExitStack
) -> tuple[dict[str, Tool], Sequence[Extension]]:
    ctx.egress = await egress_of(ctx)
    names = offered_names(ctx)
    extensions = [
        *_in_process_extensions(ctx, names, lifecycle),
        *_hooks_and_servers(ctx, model, stack),
    ]
    built_in = (*BUILT_IN.values(), fetch_url, load_skill, remember)
    tools = [tool for tool in built_in if tool.name in names]
    for extension in extensions:
        tools += await extension.tools()
    return {tool.name: tool for tool in tools}, extensions


def _in_process_extensions(
    ctx: SessionContext, names: Collection[str], lifecycle: Lifecycle
) -> list[Extension]:
    extensions: list[Extension] = []
    if ctx.agent.skills or "load_skill" in names:
        extensions.append(SkillsExtension(ctx, on_demand="load_skill" in names))
    # A reviewer has the rules for the changed files in its prompt.
    if not (ctx.is_reviewing or ctx.agent.entry_point):
        extensions.append(PathRulesExtension(ctx))
    if ctx.agent.memory:
        extensions.append(MemoryExtension(ctx))
    if "delegate" in names and len(ctx.session.origin.callers) < MAX_DEPTH:
        extensions.append(Delegation(ctx, lifecycle))
    return extensions


def _hooks_and_servers(
    ctx: SessionContext, model: SideCaller, stack: AsyncExitStack
) -> list[Extension]:
    agent = ctx.agent
    if not (agent.hooks or agent.granted_servers):
        return []
    programs = ProgramFiles(ctx)
    stack.push_async_callback(programs.remove)
    servers = McpExtension(ctx, programs, stack)
    runner = HookRunner(ctx, model, programs, partial(transcript_for_hooks, ctx))
    hooks = HooksExtension(ctx, runner, servers.declared_names)
    if agent.granted_servers and ctx.restricted:
        ctx.progress.note("The MCP servers were left out: an outsider started this session.")
    return [servers, hooks] if agent.granted_servers and not ctx.restricted else [hooks]
