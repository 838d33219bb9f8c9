import asyncio

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from repocrew.github import GitHub, RetryPolicy
from tests.support.github_stub import INFO, REPO, Stub, reply


@pytest.fixture(scope="session")
def private_key():
    return (
        rsa.generate_private_key(65537, 2048)
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        .decode()
    )


@pytest.fixture
def waits():
    """The seconds that the client would have slept."""
    return []


@pytest.fixture
def retry_policy(waits):
    async def sleep(seconds):
        waits.append(seconds)
        await asyncio.sleep(0)

    return RetryPolicy(sleep=sleep)


@pytest.fixture
def start_stub(aiohttp_server):
    async def start():
        stub = Stub()
        stub.url = str((await aiohttp_server(stub.app)).make_url(""))
        return stub

    return start


@pytest.fixture
async def stub(start_stub):
    stub = await start_stub()
    stub.on("GET", REPO, reply(INFO))
    return stub


@pytest.fixture
async def connect(stub, private_key, retry_policy):
    """Makes clients of the stub."""
    clients = []

    def connect(**options):
        options = {"retry_policy": retry_policy, "writes_per_minute": 0} | options
        clients.append(GitHub(stub.url, 1, private_key, **options))
        return clients[-1]

    yield connect
    for client in clients:
        await client.close()


@pytest.fixture
async def github(connect):
    return connect()


@pytest.fixture
def repo(github):
    return github.repo(5, 7, "acme/widgets")
