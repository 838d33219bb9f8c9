import contextlib

import pytest

from tests.support.dashboard import chromium, visiting
from tests.support.site import PATIENCE_SECONDS


@pytest.fixture
async def visitor():
    """Makes a visitor to a server, who has not signed in."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda server: stack.enter_async_context(visiting(server.url))


@pytest.fixture
async def maintainer(site, visitor):
    person = await visitor(site.server)
    await person.sign_in("maintainer")
    return person


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def page(site, browser):
    """A tab in Chromium. An error in its console, or a request to another host, fails the test."""
    faults = []

    def hear(message):
        is_ours = message.location["url"].startswith(site.server.url)
        # Chromium reports the status of a form that is sent back with its errors.
        if is_ours and message.type in ("error", "warning") and "422" not in message.text:
            faults.append(message.text)

    def watch(request):
        if not request.url.startswith((site.server.url, site.simulator.url)):
            faults.append(request.url)

    async with await browser.new_page(base_url=site.server.url) as tab:
        tab.set_default_timeout(PATIENCE_SECONDS * 1000)
        tab.on("console", hear)
        tab.on("pageerror", faults.append)
        tab.on("request", watch)
        yield tab
    assert faults == []
