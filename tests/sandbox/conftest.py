from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from repocrew.sandbox import Limits, Sandbox
from tests.support.programs import missing
from tests.support.tls import Authority, tls_server


@pytest.fixture
def new_sandbox(tmp_path):
    async def make(read_only=(), hidden=(), overlays=True, **limits):
        limits = Limits(**{"seconds": 60, **limits})
        sandbox = Sandbox(tmp_path / "folders", read_only, limits, hidden=hidden, overlays=overlays)
        await sandbox.probe()
        if sandbox.unavailable:
            missing(f"a working sandbox ({sandbox.unavailable})")
        return sandbox

    return make


@pytest.fixture
async def sandbox(new_sandbox):
    return await new_sandbox()


@pytest.fixture
def sh(sandbox):
    return lambda script, **options: sandbox.run(["sh", "-c", script], **options)


async def _hello(_):
    return web.Response(text="hello")


@pytest.fixture
async def serve(tmp_path, monkeypatch):
    """Starts HTTPS servers whose authority the operator has named in SSL_CERT_FILE."""
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    async with AsyncExitStack() as servers:
        yield lambda handler=_hello: servers.enter_async_context(tls_server(authority, handler))
