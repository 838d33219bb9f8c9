from contextlib import AsyncExitStack

import pytest

from tests.support.coding import needs_sandbox
from tests.support.extensions import SECRET_KEY
from tests.support.programs import NODE_MODULES
from tests.support.site import running_site
from tests.support.tls import Authority, tls_server


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    """Where sandboxes find the npm packages, wherever the checkout is."""
    link = tmp_path_factory.mktemp("toolchain") / "node_modules"
    link.symlink_to(NODE_MODULES)
    return link


@pytest.fixture(scope="session")
async def shared_site(tmp_path_factory, authority, toolchain):
    await needs_sandbox()
    settings = {
        "SSL_CERT_FILE": str(authority.file),
        "REPOCREW_ALLOW_PRIVATE_NETWORKS": "true",
        "REPOCREW_OUTSIDER_SESSIONS_PER_DAY": "0",
        "REPOCREW_SANDBOX_MOUNTS": str(toolchain) if toolchain.exists() else "",
        "REPOCREW_SECRET_KEY": SECRET_KEY,
    }
    async with running_site(tmp_path_factory.mktemp("site"), **settings) as site:
        yield site


@pytest.fixture
async def serve(authority):
    """Starts an HTTPS server on loopback, with an aiohttp handler."""
    async with AsyncExitStack() as servers:
        yield lambda handler: servers.enter_async_context(tls_server(authority, handler))
