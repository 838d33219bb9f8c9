"""How the `mcp` package reaches a server: by a sandbox's pipes, or through the agent's egress."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from pydantic import ValidationError

from repocrew.sandbox import Egress, EgressError, Process
from repocrew.sandbox.upstream import EgressClient, UpstreamResponse

if TYPE_CHECKING:
    from mcp.client._transport import TransportStreams

MAX_BYTES = 8 * 1024 * 1024
MAX_MESSAGES = 5_000
_TOO_MUCH = f"it sent more than {MAX_BYTES // 2**20} MiB or {MAX_MESSAGES:,} messages for one call"


class ConnectionMonitor:
    """Counts what a server sends for one call, and keeps the connection's first failure."""

    def __init__(self) -> None:
        self.failure: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._bytes = self._messages = 0

    def fail(self, reason: str) -> None:
        if not self.failure.done():
            self.failure.set_result(reason)

    def begin_call(self) -> None:
        self._bytes = self._messages = 0

    def within_limits(self, size: int, messages: int) -> bool:
        self._bytes += size
        self._messages += messages
        if self._bytes > MAX_BYTES or self._messages > MAX_MESSAGES:
            self.fail(_TOO_MUCH)
        return not self.failure.done()


@asynccontextmanager
async def stdio(
    program: AbstractAsyncContextManager[Process], monitor: ConnectionMonitor
) -> AsyncIterator["TransportStreams"]:
    to_client, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    sent, from_client = anyio.create_memory_object_stream[SessionMessage]()

    async def read(process: Process) -> None:
        async for line in _lines(process, monitor):
            # Servers also print banners and logs here.
            with suppress(ValidationError, anyio.BrokenResourceError):
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                await to_client.send(SessionMessage(message))

    async def write(process: Process) -> None:
        with suppress(ConnectionError):
            async for each in from_client:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                process.stdin.write(f"{line}\n".encode())
                await process.stdin.drain()

    with to_client, received, sent, from_client:
        async with program as process, anyio.create_task_group() as tasks:
            tasks.start_soon(read, process)
            tasks.start_soon(write, process)
            yield received, sent
            tasks.cancel_scope.cancel()


async def _lines(process: Process, monitor: ConnectionMonitor) -> AsyncIterator[bytes]:
    try:
        while (line := await process.stdout.readline()) and monitor.within_limits(len(line), 1):
            yield line
            await asyncio.sleep(0)  # Reading from a full buffer lets no other task run.
    except ValueError:
        monitor.fail(_TOO_MUCH)
    outcome = await process.wait()
    ending = outcome.stopped or f"it ended with exit code {outcome.exit_code}"
    monitor.fail(" ".join([f"{ending}.", *outcome.refusals[:1], outcome.output.strip()[-500:]]))


@asynccontextmanager
async def remote(
    kind: str, url: str, headers: Mapping[str, str], egress: Egress, monitor: ConnectionMonitor
) -> AsyncIterator["TransportStreams"]:
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(EgressClient(egress, plain_loopback=True))
        http = httpx2.AsyncClient(
            transport=_EgressTransport(client, monitor), headers=headers, trust_env=False
        )
        if kind == "sse":
            transport = sse_client(
                url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=None
            )
        else:
            await stack.enter_async_context(http)
            transport = streamable_http_client(url, http_client=http, max_sse_event_size=None)
        yield await stack.enter_async_context(transport)


class _EgressTransport(httpx2.AsyncBaseTransport):
    def __init__(self, client: EgressClient, monitor: ConnectionMonitor) -> None:
        self._client = client
        self._monitor = monitor

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # Ask for no compression, so that the size limit counts what is held in memory.
        headers = {**request.headers, "accept-encoding": "identity"}
        stack, content = AsyncExitStack(), await request.aread() or None
        try:
            asking = self._client.request(request.method, str(request.url), headers, content)
            reply = await stack.enter_async_context(asking)
        except EgressError as error:
            self._monitor.fail(str(error))
            raise httpx2.ConnectError(str(error)) from None
        if request.method == "POST" and reply.status in (401, 403):
            self._monitor.fail(f"it refused the credentials (HTTP {reply.status})")
        kept = [
            (name.encode("latin-1"), value.encode("latin-1"))
            for name, value in reply.headers.items()
            if name.lower() != "content-encoding"
        ]
        return httpx2.Response(
            reply.status, headers=kept, stream=_Body(reply, stack, self._monitor)
        )


class _Body(httpx2.AsyncByteStream):
    def __init__(
        self, reply: UpstreamResponse, stack: AsyncExitStack, monitor: ConnectionMonitor
    ) -> None:
        self._reply = reply
        self._stack = stack
        self._monitor = monitor

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._reply.body:
                if not self._monitor.within_limits(len(chunk), chunk.count(b"\ndata:")):
                    return
                yield chunk
                await asyncio.sleep(0)
        except EgressError as error:
            raise httpx2.ReadError(str(error)) from None

    async def aclose(self) -> None:
        await self._stack.aclose()
