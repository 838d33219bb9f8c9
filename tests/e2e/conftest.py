import contextlib

import pytest

from tests.support.contract import Contract
from tests.support.processes import forking
from tests.support.programs import NODE_MODULES
from tests.support.site import running_site


@pytest.fixture(scope="session")
async def shared_site(request, tmp_path_factory):
    # Tests share the outsider, whose daily quota has a test of its own.
    settings = {"REPOCREW_OUTSIDER_SESSIONS_PER_DAY": "0"}
    installation = running_site(tmp_path_factory.mktemp("site"), **settings)
    # A run with slow tests takes the time to start a new interpreter, so that this is covered too.
    is_thorough = any(item.get_closest_marker("slow") for item in request.session.items)
    async with contextlib.AsyncExitStack() as stack:
        with forking(not is_thorough):
            site = await stack.enter_async_context(installation)
        yield site


@contextlib.contextmanager
def watched(site):
    """Fails a test that logs a traceback, or sends what GitHub's published schemas do not allow."""
    logged = len(site.server.log)
    contracts = [Contract()] if (NODE_MODULES / "@octokit").is_dir() else []
    site.simulator.observers[:] = contracts
    yield site
    print(site.server.log[logged:])
    assert "Traceback" not in site.server.log[logged:]
    for contract in contracts:
        contract.check()


@pytest.fixture
async def site(shared_site):
    """The installation that tests share. Each test makes its own repositories."""
    with watched(shared_site):
        yield shared_site
        await shared_site.reset()


@pytest.fixture
async def own_site(tmp_path):
    """Starts an installation for one test, with its own settings, which it may kill."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(**env):
            site = await stack.enter_async_context(running_site(tmp_path, **env))
            return stack.enter_context(watched(site))

        yield start
