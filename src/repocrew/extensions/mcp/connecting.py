"""Connects to an MCP server that an agent declares."""

import re
from functools import partial

from mcp.client import Transport

from repocrew.agents.mcp_servers import McpServer, expand_variables
from repocrew.context.session import MAX_RUN_SECONDS, SessionContext
from repocrew.extensions.mcp import transports
from repocrew.extensions.mcp.connection import Connection, ServerFailed
from repocrew.extensions.mcp.transports import ConnectionMonitor
from repocrew.extensions.programs import PROJECT_VARIABLES, ProgramFiles
from repocrew.sandbox import WORK, SandboxUnavailable


def connect(
    ctx: SessionContext, name: str, server: McpServer, programs: ProgramFiles
) -> Connection:
    placeholders = ctx.egress.placeholders if ctx.egress else {}
    variables = {**PROJECT_VARIABLES, "workspaceFolder": WORK, **placeholders}
    expand = partial(expand_variables, values=variables)
    for key, value in {"url": server.url, **server.env, **server.headers}.items():
        if re.search(r"\$[{A-Za-z_]", expand(value)):
            ctx.progress.note(
                f"`{key}` of the MCP server `{name}` names a variable that is none of this "
                "session's `secrets`, so it was passed on as written."
            )

    async def in_sandbox(monitor: ConnectionMonitor) -> Transport:
        try:
            options = await programs.options(with_session_files=sees_session(ctx, server))
        except SandboxUnavailable as error:
            raise ServerFailed(str(error)) from error
        env = PROJECT_VARIABLES | {key: expand(value) for key, value in server.env.items()}
        options |= {"env": env, "egress": ctx.egress, "timeout": MAX_RUN_SECONDS}
        argv = [expand(word) for word in (server.command, *server.args)]
        program = ctx.services.sandbox.start(argv, max_line=transports.MAX_BYTES, **options)
        return transports.stdio(program, monitor)

    async def over_http(monitor: ConnectionMonitor) -> Transport:
        if ctx.egress is None:
            raise ServerFailed("its host must be listed under the agent's `egress`")
        headers = {key: expand(value) for key, value in server.headers.items()}
        return transports.remote(server.type, expand(server.url), headers, ctx.egress, monitor)

    return Connection(in_sandbox if server.type == "stdio" else over_http)


def sees_session(ctx: SessionContext, server: McpServer) -> bool:
    """A server with network access or a secret must not see files that it might execute."""
    return server.type == "stdio" and ctx.egress is None
