"""The server's side of an HTTP/1.1 connection from a sandbox."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from http.client import responses

import h11

from repocrew.sandbox.upstream import UpstreamResponse

_IDLE_SECONDS = 120


class ProxyConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._http = h11.Connection(h11.SERVER)

    async def next_request(self) -> h11.Request | None:
        if self._http.our_state is not h11.IDLE:
            if (self._http.our_state, self._http.their_state) != (h11.DONE, h11.DONE):
                return None
            self._http.start_next_cycle()
        event = await self._event()
        return event if isinstance(event, h11.Request) else None

    async def body(self) -> AsyncIterator[bytes] | None:
        """The body of the current request, if it has one."""
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        first = await self._event()
        return self._chunks(first) if isinstance(first, h11.Data) else None

    async def open_tunnel(self, context: ssl.SSLContext) -> None:
        await self._send(h11.Response(status_code=200, headers=[], reason="Connected"))
        await self._writer.start_tls(context)
        self._http = h11.Connection(h11.SERVER)

    async def relay(self, reply: UpstreamResponse) -> None:
        headers = [
            (name.encode("latin-1"), text.encode("latin-1")) for name, text in reply.headers.items()
        ]
        phrase = responses.get(reply.status, "")
        await self._send(h11.Response(status_code=reply.status, headers=headers, reason=phrase))
        async for chunk in reply.body:
            await self._send(h11.Data(data=chunk))
        await self._send(h11.EndOfMessage())

    async def refuse(self, status: int, reason: str) -> None:
        """Gives the reason in the status line too, which is all that many programs show."""
        if self._http.our_state is not h11.SEND_RESPONSE:
            return self._writer.transport.abort()
        line = f"repocrew: {reason}".encode("unicode_escape")
        headers = [("Content-Length", str(len(line) + 1)), ("Connection", "close")]
        await self._send(h11.Response(status_code=status, headers=headers, reason=line))
        return await self._send(h11.Data(data=line + b"\n"))

    async def _chunks(self, event: object) -> AsyncIterator[bytes]:
        while isinstance(event, h11.Data):
            yield bytes(event.data)
            event = await self._event()

    async def _event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            async with asyncio.timeout(_IDLE_SECONDS):
                self._http.receive_data(await self._reader.read(64 * 1024))
        return event

    async def _send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()
