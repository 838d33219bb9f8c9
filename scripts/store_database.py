"""Adds today's schema to the stored databases that every later release must open and resume.

Run it from the checkout, once for each released schema: python -m scripts.store_database
"""

import asyncio
import re
import socket
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from repocrew.simulator.model import call, say
from repocrew.store.migrations import LATEST
from tests.support import stored
from tests.support.api import Api
from tests.support.site import Held, eventually, running_site

RECORDS = {
    "/agents": {
        "handle": "helper",
        "kind": "chat",
        "memory": "project",
        "instructions": "Answer questions.",
    },
    "/connectors": {
        "name": "spare",
        "base_url": "https://models.example/v1",
        "api_key": stored.CONNECTOR_KEY,
        "default_model": "small",
    },
    "/secrets": {"name": "TOKEN", "value": stored.SECRET_VALUE, "hosts": ["packages.example"]},
}


async def fill(site):
    api, repo = Api(site), await stored.stored_repository(site)
    await site.idle()
    scope = f"repo:{repo.full_name}"
    for path, spec in RECORDS.items():
        await api.post(path, 201, scope=scope, spec=spec)
    await api.configure(scope, max_turns=30)
    helper = [call("remember", text="calc.py holds the arithmetic."), say("It subtracts.")]
    site.script(helper=helper, coder=stored.CODER)
    for words in ("@helper what is wrong?", "@coder please fix it"):
        await repo.comment(1, words)
        await site.idle()
    states = [each.state for each in await site.sessions(repo)]
    assert states == ["completed", "waiting_approval"], states
    await site.server.stop()
    return repo


async def make_busy(site, repo):
    """Kills the server while one session calls its model and one delivery is still queued."""
    await site.server.start()
    reply = Held(say("It subtracts."))
    site.script(reply)
    await repo.open_issue("Running", "@helper why?")
    await reply.reached()
    await site.dispatched()
    await site.maintainer.fault("GET", f"{repo.path}/commits/", 500, hold_ms=600_000)
    await repo.open_issue("Queued")
    await eventually(lambda: not site.simulator.traffic.faults)
    await repo.comment(3, "@helper and how?")
    await site.simulator.settle()
    await site.server.kill()
    reply.release()


def dump(site, name):
    with closing(sqlite3.connect(site.db.engine.url.database)) as database:
        text = "\n".join(database.iterdump())
    text = re.sub(rf"'{re.escape(socket.gethostname())}-\d+-\w+'", "'node'", text)
    (stored.FIXTURES / f"{name}-{LATEST}.sql").write_text(f"{text}\n")


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with running_site(Path(folder), REPOCREW_SECRET_KEY=stored.SECRET_KEY) as site:
            repo = await fill(site)
            dump(site, "database")
            await make_busy(site, repo)
            dump(site, "busy")


if __name__ == "__main__":
    asyncio.run(main())
