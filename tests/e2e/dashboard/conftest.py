import contextlib
import re
from types import SimpleNamespace

import pytest

from repocrew.settings import Settings
from repocrew.web.server import build_application
from tests.support.dashboard import chromium, visiting
from tests.support.site import PATIENCE_SECONDS


@pytest.fixture
def router():
    urls = SimpleNamespace(web="")
    services = SimpleNamespace(settings=Settings(), github=SimpleNamespace(urls=urls))
    return build_application(SimpleNamespace(services=services)).router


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
        is_refusal = re.search("status of 4(04|09|22)", message.text)
        is_refusal = is_refusal and "/static/" not in message.location["url"]
        if is_ours and message.type in ("error", "warning") and not is_refusal:
            faults.append(message.text)

    def watch(request):
        if not request.url.startswith((site.server.url, site.simulator.url)):
            faults.append(request.url)

    async with await browser.new_context(base_url=site.server.url) as context:
        tab = await context.new_page()
        tab.set_default_timeout(PATIENCE_SECONDS * 1000)
        tab.on("console", hear)
        tab.on("pageerror", faults.append)
        tab.on("request", watch)
        yield tab
    assert faults == []
