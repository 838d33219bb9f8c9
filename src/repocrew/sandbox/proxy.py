"""The HTTPS proxy of one sandbox. It runs in the server, on a socket that was opened inside."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import h11
from yarl import URL

from repocrew.sandbox.authority import CertificateAuthority
from repocrew.sandbox.egress import Egress, EgressError, EgressRefused, endpoint
from repocrew.sandbox.layout import Argument
from repocrew.sandbox.proxy_connection import ProxyConnection
from repocrew.sandbox.upstream import EgressClient

_MAX_CONNECTIONS = 128
_MAX_REFUSALS = 10
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)


class Proxy:
    port = 31280

    def __init__(self, egress: Egress, authority: CertificateAuthority) -> None:
        self.refusals: list[str] = []
        self._egress = egress
        self._authority = authority

    @property
    def arguments(self) -> list[Argument]:
        return ["--file", self._authority.certificate, _BUNDLE]

    @property
    def environment(self) -> dict[str, str]:
        address = f"http://127.0.0.1:{self.port}"
        routes = {"https_proxy": address}
        # A project's tests must reach the servers that they start inside, so loopback bypasses the
        # proxy. With private networks allowed, https://localhost is the host's. NO_PROXY cannot
        # tell schemes apart, so there all plain HTTP bypasses the proxy instead.
        if not self._egress.allow_private:
            routes |= {"http_proxy": address, "no_proxy": "localhost,127.0.0.1,::1"}
        return {
            **self._egress.placeholders,
            **routes,
            **{name.upper(): value for name, value in routes.items()},
            **dict.fromkeys(_BUNDLE_VARIABLES, _BUNDLE),
            "NODE_USE_ENV_PROXY": "1",
        }

    @asynccontextmanager
    async def serving(self, listener: int) -> AsyncIterator[None]:
        connections: set[asyncio.Task[None]] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if len(connections) >= _MAX_CONNECTIONS or not server.is_serving():
                return writer.close()
            task = asyncio.create_task(self._serve(ProxyConnection(reader, writer), client))
            connections.add(task)
            task.add_done_callback(connections.discard)
            return task.add_done_callback(lambda _: writer.close())

        async with EgressClient(self._egress) as client:
            inside = socket.socket(fileno=os.dup(listener))
            server = await asyncio.start_server(accept, sock=inside, start_serving=False)
            try:
                with closing(server):
                    await server.start_serving()
                    yield
            finally:
                for task in connections:
                    task.cancel()
                if connections:
                    await asyncio.wait(connections)

    async def _serve(self, connection: ProxyConnection, client: EgressClient) -> None:
        # A program that hangs up, or does not speak HTTP, gets no response.
        with suppress(OSError, h11.ProtocolError):
            try:
                if connect := await connection.next_request():
                    origin = await self._open_tunnel(connection, connect)
                    while request := await connection.next_request():
                        await _forward(connection, request, origin, client)
            except EgressError as error:
                if str(error) not in self.refusals and len(self.refusals) < _MAX_REFUSALS:
                    self.refusals.append(str(error))
                await connection.refuse(
                    403 if isinstance(error, EgressRefused) else 502, str(error)
                )

    async def _open_tunnel(self, connection: ProxyConnection, request: h11.Request) -> URL:
        target = request.target.decode()
        if request.method != b"CONNECT":
            raise EgressRefused(f"only HTTPS is allowed, and {target[:200]} is not HTTPS")
        try:
            if not endpoint(target) or len(target) > 300:
                raise ValueError(target)
            origin = URL(f"https://{target}")
            self._egress.check(origin)
            context = await self._authority.server_context(origin.raw_host or "")
        except ValueError:
            raise EgressRefused(f"{target[:200]} is not a host") from None
        await connection.body()
        await connection.open_tunnel(context)
        return origin


async def _forward(
    connection: ProxyConnection, request: h11.Request, origin: URL, client: EgressClient
) -> None:
    headers = [
        (name.decode(), value.decode(errors="replace"))
        for name, value in request.headers.raw_items()
    ]
    # Hosts behind one CDN differ only in this header, so it could reach an unlisted host.
    named = (value for name, value in headers if name.lower() == "host")
    if any(endpoint(host) != endpoint(origin.raw_authority) for host in named):
        raise EgressRefused(f"the Host header must name {origin.host_port_subcomponent}")
    if {b"content-length", b"transfer-encoding"} <= {name for name, _ in request.headers}:
        # A wrong length would turn the next request, with its real secrets, into this one's body.
        raise EgressRefused("a request cannot have both Content-Length and Transfer-Encoding")
    if not request.target.startswith(b"/"):
        raise EgressRefused("the target of a request must be a path")
    url = URL(f"https://{origin.raw_authority}{request.target.decode()}", encoded=True)
    async with client.request(
        request.method.decode(), url, headers, await connection.body()
    ) as reply:
        await connection.relay(reply)
