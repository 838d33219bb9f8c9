"""Starts an agent's servers, and offers the tools that it may use."""

import asyncio
import importlib
import json
import re
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from repocrew.agents import toolset
from repocrew.agents.mcp_servers import McpServer
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.extensions.mcp.schemas import plain_object
from repocrew.extensions.programs import ProgramFiles
from repocrew.text.digest import digest
from repocrew.text.incoming import as_data, visible_code
from repocrew.tools.tool import Action, Tool

if TYPE_CHECKING:
    from mcp import types

    from repocrew.extensions.mcp.connection import Connection

CALL_SECONDS = 120
# Endpoints take 128 tools in all, with names of 64 plain characters.
MAX_TOOLS = 96
MAX_NAME = 64
MAX_DESCRIPTION = 1_024
MAX_SCHEMA_BYTES = 30_000
# Nothing is known of what a server's tool does, so it is treated like a command.
_TRAITS = toolset.ToolTraits(effect="run", pauses_from="commits")


class McpExtension(Extension):
    def __init__(self, ctx: SessionContext, programs: ProgramFiles, stack: AsyncExitStack) -> None:
        self._ctx = ctx
        self._programs = programs
        self._stack = stack
        # Maps the name under which a tool is offered to the name that its server declares.
        self.declared_names: dict[str, str] = {}

    async def tools(self) -> list[Tool]:
        # The `mcp` package is slow to import, which must not hold up the event loop.
        await asyncio.to_thread(importlib.import_module, "repocrew.extensions.mcp.connecting")
        servers = self._ctx.agent.granted_servers.items()
        starts = [asyncio.create_task(self._tools_of(name, server)) for name, server in servers]
        try:
            tools = [each for listed in await asyncio.gather(*starts) for each in listed]
        finally:
            for start in starts:
                start.cancel()
        if len(tools) > MAX_TOOLS:
            self._ctx.progress.note(
                f"Only {MAX_TOOLS} of {len(tools)} MCP tools were offered: choose with `tools`."
            )
        return tools[:MAX_TOOLS]

    async def _tools_of(self, name: str, server: McpServer) -> list[Tool]:
        from repocrew.extensions.mcp.connecting import connect, sees_session

        ctx, tools = self._ctx, []
        connection = connect(ctx, name, server, self._programs)
        self._stack.push_async_callback(connection.close)
        try:
            listed = await connection.tools()
        except ToolError as error:
            ctx.progress.note(f"The MCP server `{name}` was left out: {error}")
            return []
        for each in listed:
            action = self._action(connection, name, each.name, sees_session(ctx, server))
            if tool := self._offer(f"mcp__{name}__{each.name}", each, action):
                tools.append(tool)
        return tools

    def _offer(self, declared: str, listed: "types.Tool", action: Action) -> Tool | None:
        agent, name = self._ctx.agent, valid_name(declared)
        if not agent.grants(declared) or toolset.covers(agent.disallowed_tools, name):
            return None
        if name in self.declared_names:
            return None
        if len(json.dumps(listed.input_schema)) > MAX_SCHEMA_BYTES:
            self._ctx.progress.note(f"The tool `{name}` was left out: its schema is too large.")
            return None
        self.declared_names[name] = declared
        description = visible_code(listed.description or "")[:MAX_DESCRIPTION]
        schema = plain_object(listed.input_schema)
        return Tool(name, description, action, _TRAITS, schema=schema, declared_name=declared)

    def _action(
        self, connection: "Connection", server: str, tool: str, sees_session: bool
    ) -> Action:
        async def call(ctx: SessionContext, /, **arguments: object) -> str:
            if sees_session:
                # This brings the server's copy of the session's files up to date.
                await self._programs.options(with_session_files=True)
            seconds = min(CALL_SECONDS, ctx.command_seconds)
            try:
                text, is_error = await connection.call(tool, arguments, seconds)
            except ToolError as error:
                why = as_data("failure", visible_code(str(error)))
                raise ToolError(f"The MCP server `{server}` failed on this call.\n{why}") from None
            result = as_data("tool result", await asyncio.to_thread(visible_code, text))
            if is_error:
                raise ToolError(result)
            return result

        return call


def valid_name(declared: str) -> str:
    """A name that had to be changed ends in a digest, so that two names cannot collide."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", declared)
    if plain == declared and len(plain) <= MAX_NAME:
        return declared
    return f"{plain[: MAX_NAME - 7]}_{digest(declared)[:6]}"
