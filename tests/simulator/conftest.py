import aiohttp
import pytest
from aiohttp import web

from repocrew.simulator import Simulator
from tests.simulator.stage import CALC, EDITED_CALC, Stage
from tests.support.contract import Contract


@pytest.fixture
async def stage(tmp_path, aiohttp_server):
    async with Simulator(tmp_path / "github", "") as simulator, aiohttp.ClientSession() as http:
        stage = Stage(simulator, http)
        webhook = web.Application()
        webhook.router.add_post("/webhook", stage.receive)
        simulator.webhook_url = str((await aiohttp_server(webhook)).make_url("/webhook"))
        yield stage


@pytest.fixture
def contract(stage):
    contract = Contract()
    stage.simulator.observers.append(contract)
    yield contract
    contract.check()


@pytest.fixture
async def repo(stage, contract):
    repo = await stage.person("maintainer").create_repo("calc")
    await repo.push("main", {"calc.py": CALC})
    await stage.heard()
    return repo


@pytest.fixture
async def bot(stage, repo):
    return await stage.installed(repo)


@pytest.fixture
async def pull(stage, repo):
    await repo.push("topic", {"calc.py": EDITED_CALC, "logo.png": b"\x89PNG\0"})
    pull = await repo.open_pull("topic")
    await stage.heard()
    return pull
