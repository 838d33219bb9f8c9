"""The connection to one server. If the server fails, that call fails and the next reconnects."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from mcp import Client, types
from mcp.client import MCPMessage, SendNext, Transport
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from repocrew.context.errors import ToolError
from repocrew.extensions.mcp.transports import ConnectionMonitor
from repocrew.text.plural import plural
from repocrew.tools.tool import Json

T = TypeVar("T")
Operation = Callable[[Client], Coroutine[Any, Any, T]]

START_SECONDS = 60
CLOSE_SECONDS = 2
MAX_PAGES = 20


class ServerFailed(ToolError):
    """The message is a clause, and may quote the server."""


class _HandshakeRefused(ServerFailed):
    """The server may speak only the newer protocol, which has no handshake."""


class _SessionExpired(ServerFailed):
    """The server has forgotten our session, so it did not act on the request."""


class Connection:
    def __init__(self, transport: Callable[[ConnectionMonitor], Awaitable[Transport]]) -> None:
        self._transport = transport
        # "auto" starts with a request of the newer protocol, which makes many servers hang or exit.
        self._mode = "legacy"
        self._task: _ClientTask | None = None

    async def tools(self) -> list[types.Tool]:
        async def listing(client: Client) -> list[types.Tool]:
            tools, cursor = [], None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            return tools

        try:
            return await self._send(listing, START_SECONDS)
        except _HandshakeRefused:
            self._mode = "auto"
            return await self._send(listing, START_SECONDS)

    async def call(self, tool: str, arguments: Json, seconds: float) -> tuple[str, bool]:
        """The result as text, and whether the tool reports an error."""
        result = await self._send(lambda client: client.call_tool(tool, arguments), seconds)
        parts = [_text_of(block) for block in result.content]
        has_text = any(block.type == "text" and block.text.strip() for block in result.content)
        if not has_text and result.structured_content is not None:
            parts.append(json.dumps(result.structured_content, ensure_ascii=False))
        return "\n".join(parts), result.is_error

    async def close(self) -> None:
        task, self._task = self._task, None
        if task:
            await task.close()

    async def _send(self, operation: Operation[T], seconds: float) -> T:
        expiry = retry_if_exception_type(_SessionExpired)
        retrying = AsyncRetrying(retry=expiry, stop=stop_after_attempt(2), reraise=True)
        return await retrying(self._send_once, operation, seconds)

    async def _send_once(self, operation: Operation[T], seconds: float) -> T:
        if self._task and self._task.monitor.failure.done():
            await self.close()
        if self._task is None:
            monitor = ConnectionMonitor()
            self._task = _ClientTask(await self._transport(monitor), monitor, self._mode)
        task = self._task
        try:
            client = await task.outcome(task.connected(), START_SECONDS)
            task.monitor.begin_call()
            return await task.outcome(operation(client), seconds)
        finally:
            if task.monitor.failure.done():
                await self.close()


class _ClientTask:
    """Runs the client in its own task, since its task groups cancel the task that enters them."""

    def __init__(self, transport: Transport, monitor: ConnectionMonitor, mode: str) -> None:
        self.monitor = monitor
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._was_refused = False
        self._runner = asyncio.create_task(self._run(transport, mode))
        self._runner.add_done_callback(self._ended)

    async def connected(self) -> Client:
        return await asyncio.shield(self._client)

    async def outcome(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        task, failure = asyncio.create_task(work), self.monitor.failure
        either: list[asyncio.Future[Any]] = [task, failure]
        try:
            await asyncio.wait(either, timeout=seconds, return_when="FIRST_COMPLETED")
        finally:
            unanswered = task.cancel()
        if unanswered or task.cancelled():
            self.monitor.fail(f"it did not answer within {plural(seconds, 'second')}")
        elif (error := task.exception()) is None:
            return task.result()
        elif isinstance(_cause(error), SessionNotFoundError):
            self.monitor.fail("it no longer knows the session")
            raise _SessionExpired(failure.result())
        elif _is_error_response(error):
            raise ServerFailed(_described(error))
        else:
            self.monitor.fail(_described(error))
        raise (_HandshakeRefused if self._was_refused else ServerFailed)(failure.result())

    async def close(self) -> None:
        self._closing.set()
        try:
            if not self.monitor.failure.done():
                await asyncio.wait([self._runner], timeout=CLOSE_SECONDS)
        finally:
            self._runner.cancel()
        # Closing a remote session takes one more request, which may hang too.
        while (await asyncio.wait([self._runner], timeout=CLOSE_SECONDS))[1]:
            self._runner.cancel()

    async def _run(self, transport: Transport, mode: str) -> None:
        # A server's output schema may hold patterns, which must not be run in this process.
        async with Client(
            transport, mode=mode, validate_tool_results=False, middleware=[_add_missing_fields]
        ) as client:
            self._client.set_result(client)
            await self._closing.wait()

    def _ended(self, runner: asyncio.Task[None]) -> None:
        error = None if runner.cancelled() else runner.exception()
        self._was_refused = bool(error and _is_error_response(error) and not self._client.done())
        self.monitor.fail(_described(error) if error else "the connection was closed")


async def _add_missing_fields(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """Adds two required fields that servers often leave out, and that `mcp` insists on."""
    result = await call_next(message)
    if message.method == "tools/call" and result.get("content") is None:
        result["content"] = []
    if message.method == "tools/list" and isinstance(tools := result.get("tools"), list):
        for tool in filter(lambda each: isinstance(each, dict), tools):
            schema = tool.get("inputSchema")
            tool["inputSchema"] = (schema if isinstance(schema, dict) else {}) | {"type": "object"}
            tool.pop("outputSchema", None)  # We do not use it, so it may be invalid.
    return result


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _is_error_response(error: BaseException) -> bool:
    cause = _cause(error)
    return isinstance(cause, MCPError) and cause.code != types.CONNECTION_CLOSED


def _described(error: BaseException) -> str:
    return str(_cause(error))[:1_000] or type(_cause(error)).__name__


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[A link to {block.uri}]"
    return f"[Content of type {block.type} was left out.]"
