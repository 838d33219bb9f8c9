"""The connection to one server. If the server fails, so does one call, and the next reconnects."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from mcp import Client, types
from mcp.client import MCPMessage, SendNext, Transport
from mcp.shared.exceptions import MCPError, SessionNotFoundError
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from repocrew.context.errors import ToolError
from repocrew.extensions.mcp.transports import Watch
from repocrew.tools.tool import Json

T = TypeVar("T")
Question = Callable[[Client], Coroutine[Any, Any, T]]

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
    def __init__(self, transport: Callable[[Watch], Awaitable[Transport]]) -> None:
        self._transport = transport
        # "auto" opens with a newer request, at which many servers hang or exit.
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
            return await self._ask(listing, START_SECONDS)
        except _HandshakeRefused:
            self._mode = "auto"
            return await self._ask(listing, START_SECONDS)

    async def call(self, tool: str, arguments: Json, seconds: float) -> tuple[str, bool]:
        """The result as text, and whether the tool reports an error."""
        result = await self._ask(lambda client: client.call_tool(tool, arguments), seconds)
        parts = [_text_of(block) for block in result.content]
        has_text = any(block.type == "text" and block.text.strip() for block in result.content)
        if not has_text and result.structured_content is not None:
            parts.append(json.dumps(result.structured_content, ensure_ascii=False))
        return "\n".join(parts), result.is_error

    async def close(self) -> None:
        task, self._task = self._task, None
        if task:
            await task.close()

    async def _ask(self, question: Question[T], seconds: float) -> T:
        expiry = retry_if_exception_type(_SessionExpired)
        retrying = AsyncRetrying(retry=expiry, stop=stop_after_attempt(2), reraise=True)
        return await retrying(self._ask_once, question, seconds)

    async def _ask_once(self, question: Question[T], seconds: float) -> T:
        if self._task and self._task.watch.failure.done():
            await self.close()
        if self._task is None:
            watch = Watch()
            self._task = _ClientTask(await self._transport(watch), watch, self._mode)
        task = self._task
        try:
            client = await task.outcome(task.connected(), START_SECONDS)
            task.watch.begin_call()
            return await task.outcome(question(client), seconds)
        finally:
            if task.watch.failure.done():
                await self.close()


class _ClientTask:
    """Runs the client in its own task, since its task groups cancel the task that enters them."""

    def __init__(self, transport: Transport, watch: Watch, mode: str) -> None:
        self.watch = watch
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._was_refused = False
        self._runner = asyncio.create_task(self._run(transport, mode))
        self._runner.add_done_callback(self._ended)

    async def connected(self) -> Client:
        return await asyncio.shield(self._client)

    async def outcome(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        task, failure = asyncio.create_task(work), self.watch.failure
        either: list[asyncio.Future[Any]] = [task, failure]
        try:
            await asyncio.wait(either, timeout=seconds, return_when="FIRST_COMPLETED")
        finally:
            unanswered = task.cancel()
        if unanswered or task.cancelled():
            self.watch.fail(f"it did not answer within {seconds:g} seconds")
        elif (error := task.exception()) is None:
            return task.result()
        elif isinstance(_cause(error), SessionNotFoundError):
            self.watch.fail("it no longer knows the session")
            raise _SessionExpired(failure.result())
        elif _is_an_answer(error):
            raise ServerFailed(_described(error))
        else:
            self.watch.fail(_described(error))
        raise (_HandshakeRefused if self._was_refused else ServerFailed)(failure.result())

    async def close(self) -> None:
        self._closing.set()
        try:
            if not self.watch.failure.done():
                await asyncio.wait([self._runner], timeout=CLOSE_SECONDS)
        finally:
            self._runner.cancel()
        # Closing a remote session is one more request, at which the server may hang again.
        while (await asyncio.wait([self._runner], timeout=CLOSE_SECONDS))[1]:
            self._runner.cancel()

    async def _run(self, transport: Transport, mode: str) -> None:
        # A server's output schema may hold patterns, which must not be run in this process.
        async with Client(
            transport, mode=mode, validate_tool_results=False, middleware=[_fill_in]
        ) as client:
            self._client.set_result(client)
            await self._closing.wait()

    def _ended(self, runner: asyncio.Task[None]) -> None:
        error = None if runner.cancelled() else runner.exception()
        self._was_refused = bool(error and _is_an_answer(error) and not self._client.done())
        self.watch.fail(_described(error) if error else "the connection was closed")


async def _fill_in(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """Adds two required fields that servers often leave out, at which the package would fail."""
    result = await call_next(message)
    if message.method == "tools/call" and result.get("content") is None:
        result["content"] = []
    if message.method == "tools/list" and isinstance(tools := result.get("tools"), list):
        for tool in filter(lambda each: isinstance(each, dict), tools):
            schema = tool.get("inputSchema")
            tool["inputSchema"] = (schema if isinstance(schema, dict) else {}) | {"type": "object"}
            tool.pop("outputSchema", None)  # It is not used, so its faults must not matter.
    return result


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _is_an_answer(error: BaseException) -> bool:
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
