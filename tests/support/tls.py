"""HTTPS servers on loopback, and an authority to trust them by."""

import ssl
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import trustme
from aiohttp import web
from multidict import CIMultiDictProxy


class Authority:
    """A certificate authority, trusted by any process whose SSL_CERT_FILE is `self.file`."""

    def __init__(self, folder: Path):
        self.ca = trustme.CA()
        self.file = folder / "test-authority.pem"
        self.ca.cert_pem.write_to_path(self.file)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.ca.issue_cert("localhost", "127.0.0.1").configure_cert(context)
        return context


@dataclass(frozen=True)
class Received:
    method: str
    target: str
    headers: CIMultiDictProxy
    body: bytes


@dataclass
class TlsServer:
    host: str = ""
    """`localhost:PORT`, as an egress list or a secret names it."""
    connections: int = 0
    requests: list[Received] = field(default_factory=list)

    @property
    def url(self):
        return f"https://{self.host}"


@asynccontextmanager
async def tls_server(authority, handler):
    """Answers every request with the aiohttp `handler`, and records what arrives."""
    server = TlsServer()

    async def record(request):
        body = await request.read()
        server.requests.append(Received(request.method, request.raw_path, request.headers, body))
        return await handler(request)

    def count(*_):
        server.connections += 1

    context = authority.server_context()
    context.sni_callback = count
    app = web.Application(client_max_size=64 * 1024 * 1024)
    app.router.add_route("*", "/{path:.*}", record)
    runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        server.host = f"localhost:{runner.addresses[0][1]}"
        yield server
    finally:
        await runner.cleanup()
