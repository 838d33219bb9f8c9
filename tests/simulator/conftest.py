import aiohttp
import pytest
from aiohttp import web

from repocrew.simulator import Simulator
from tests.simulator.harness import CALC, EDITED_CALC, Harness
from tests.support.contract import Contract


@pytest.fixture
async def harness(tmp_path, aiohttp_server):
    async with Simulator(tmp_path / "github", "") as simulator, aiohttp.ClientSession() as http:
        harness = Harness(simulator, http)
        webhook = web.Application()
        webhook.router.add_post("/webhook", harness.receive)
        simulator.webhook_url = str((await aiohttp_server(webhook)).make_url("/webhook"))
        yield harness


@pytest.fixture
def contract(harness):
    contract = Contract()
    harness.simulator.observers.append(contract)
    yield contract
    contract.check()


@pytest.fixture
async def repo(harness, contract):
    repo = await harness.person("maintainer").create_repo("calc")
    await repo.push("main", {"calc.py": CALC})
    await harness.new_deliveries()
    return repo


@pytest.fixture
async def bot(harness, repo):
    return await harness.installed(repo)


@pytest.fixture
async def pull(harness, repo):
    await repo.push("topic", {"calc.py": EDITED_CALC, "logo.png": b"\x89PNG\0"})
    pull = await repo.open_pull("topic")
    await harness.new_deliveries()
    return pull
