"""Here `github` and `repo` talk to the simulator, where `home` is the repository's other side."""

from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

import aiohttp
import pytest
from aiohttp.test_utils import TestServer

from repocrew.github import GitHub, Intent
from repocrew.simulator import Simulator
from tests.support.github_stub import Stub, reply
from tests.support.pushing import LocalPerson


@pytest.fixture(scope="session")
async def simulator(tmp_path_factory):
    receiver = Stub()
    receiver.on("POST", "/webhook", reply({}, 202))
    async with (
        TestServer(receiver.app) as server,
        Simulator(tmp_path_factory.mktemp("github"), str(server.make_url("/webhook"))) as running,
    ):
        yield running


@pytest.fixture
async def maintainer(simulator):
    async with aiohttp.ClientSession() as http:
        person = LocalPerson(http, simulator.url, "maintainer", simulator)
        yield person
        await person.delete("/_sim/faults")


@pytest.fixture
def org():
    return f"org-{uuid4().hex[:8]}"


@pytest.fixture
async def home(maintainer, org):
    return await maintainer.create_repo("widgets", org=org)


@pytest.fixture
async def main(home):
    return await home.push("main", {"calc.py": "a\nb\nc\n", "docs/old.md": "Words\n"})


@pytest.fixture
async def github(simulator, retry_policy):
    env = simulator.env
    key = Path(env["GITHUB_PRIVATE_KEY_PATH"]).read_text()
    async with GitHub(
        env["GITHUB_API_URL"],
        env["GITHUB_APP_ID"],
        key,
        writes_per_minute=0,
        retry_policy=retry_policy,
    ) as github:
        yield github


@pytest.fixture
async def installation(home):
    return (await home.get("/installation"))["id"]


@pytest.fixture
def repo(github, installation, home):
    return github.repo(installation, home.id, home.full_name)


@pytest.fixture
async def pull(home, main, repo):
    await home.push("fix/#1", {"calc.py": "a\nB\nC\n"})
    return await repo.pulls.get((await home.open_pull("fix/#1"))["number"])


@pytest.fixture
def intent():
    numbers = count()
    return lambda: Intent(f"s1.{next(numbers)}", maybe_sent=False, since=datetime.now(UTC))
