"""What differs with Postgres and a second node."""

import asyncio

import pytest

from repocrew.simulator.model import call, say
from tests.support.api import Api, repocrew, scope_of
from tests.support.postgres import running_postgres
from tests.support.site import Held, Server, agent, running_site

pytestmark = pytest.mark.slow

KEY = "key-of-the-connector"


async def test_any_node_serves_the_operator(tmp_path):
    async with running_postgres() as postgres:
        env = {"DATABASE_URL": await postgres.new_database(), "REPOCREW_SECRET_KEY": "old"}
        async with running_site(tmp_path, **env) as site:
            rotated = {"REPOCREW_SECRET_KEY": "new,old"}
            other = Server(
                tmp_path, site.env | rotated | {"REPOCREW_DATA_DIR": f"{tmp_path}/other"}
            )
            try:
                await other.start()
                await check(site, Api(site), Api(site, other), other.url)
            finally:
                await other.kill()
            assert "Traceback" not in site.server.log + other.log

            assert "pg_dump" in await repocrew(site, "backup", "copy", code=1)
            assert "key: 1." in await repocrew(site, "rekey", **rotated)
            site.server.env["REPOCREW_SECRET_KEY"] = "new"
            await site.server.restart()
            assert (await Api(site).get("/connectors"))["connectors"][0]["has_api_key"]


async def check(site, one, other, other_url):
    repo = await site.repo(helper=agent(provider="stored"))
    await repo.open_issue("A question")
    connector = {"name": "stored", "base_url": site.model.url, "api_key": KEY}
    await one.store("connector", "system", **connector)
    await other.store("connector", "system", 409, **connector)
    await other.store("agent", scope_of(repo), handle="odd", instructions="A \0 byte.")

    site.script(call("list_files"), held := Held(say("Watched.")))
    session = await one.start(repo, "helper", number=1, prompt="A \0 byte.")
    await held.reached()
    watching = asyncio.gather(
        *(
            repocrew(site, "session", "watch", session["id"], REPOCREW_URL=url)
            for url in (site.server.url, other_url)
        )
    )
    held.release()
    assert all("Watched." in output for output in await watching)
    assert (await other.reaches(session))["answer"] == "Watched."

    site.script(held := Held(say("Too late.")))
    stopped = await one.start(repo, "helper")
    await held.reached()
    await other.configure("system", enabled=False)
    assert (await one.reaches(stopped))["conclusion"] == "cancelled"

    await repo.comment(1, "Hello?")
    await site.dispatched()
    for name in ("sessions", "deliveries"):
        first = await one.get(f"/{name}", limit=1)
        second = await other.get(f"/{name}", limit=1, cursor=first["next"])
        assert first[name] + second[name] == (await one.get(f"/{name}", limit=2))[name]
    assert (await other.get("/usage"))["total"]["sessions"] == 2
