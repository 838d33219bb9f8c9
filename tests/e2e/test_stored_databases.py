"""Every database format that has been released must open, and its waiting session go on."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from repocrew.catalog.policies import policy_of
from repocrew.settings import Policy
from repocrew.simulator.model import say
from repocrew.store import tables
from repocrew.store.migrations import LATEST
from repocrew.store.vault import Vault
from tests.support import stored
from tests.support.api import Api, scope_of
from tests.support.site import bot_comments

DUMPS = sorted(stored.FIXTURES.glob("database-*.sql"))
BUSY_DUMPS = sorted(stored.FIXTURES.glob("busy-*.sql"))


def restore(dump, path, repository_id, installation_id):
    """As it was stored, but with this simulator's ids, and a request that has not expired."""
    with closing(sqlite3.connect(":memory:")) as original:
        original.executescript(dump)
        old = original.execute("SELECT id, installation_id FROM repositories").fetchone()
    new = dict(zip(map(str, old), map(str, (repository_id, installation_id)), strict=True))
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(re.sub(rf"\b({'|'.join(new)})\b", lambda id_: new[id_[0]], dump))
        database.execute("UPDATE approvals SET requested_at = datetime()")


def test_todays_schema_has_a_stored_database():
    assert stored.FIXTURES / f"database-{LATEST}.sql" in DUMPS
    assert stored.FIXTURES / f"busy-{LATEST}.sql" in BUSY_DUMPS


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)
async def test_a_stored_database_opens_and_its_waiting_session_commits(own_site, dump):
    site = await own_site(REPOCREW_SECRET_KEY=stored.SECRET_KEY, REPOCREW_RETENTION_DAYS="0")
    api, repo = Api(site), await stored.stored_repository(site)
    await site.idle()
    await site.server.kill()
    site.db.engine.dispose()
    installation = await repo.get("/installation")
    restore(dump.read_text(), Path(site.db.engine.url.database), repo.id, installation["id"])
    site.script(coder=stored.CODER)
    await site.server.start()

    finished, waiting = await site.sessions(repo)
    assert (finished.conclusion, waiting.state) == ("success", "waiting_approval")
    assert "It subtracts." in str(await api.get(f"/sessions/{finished.id}"))
    await api.post(f"/sessions/{waiting.id}/approve")
    await site.idle()

    [pull] = await repo.pulls()
    assert await repo.read("calc.py", pull["head"]["sha"]) == b"def add(a, b):\n    return a + b\n"
    assert await repo.read("NOTES.md", pull["head"]["sha"]) == b"Adding adds.\n"
    assert len(site.model.requests) == 1

    await repo.comment(1, "@helper what do you know?")
    await site.idle()
    assert "calc.py holds the arithmetic." in site.model.requests[-1].text
    assert (await site.db.read(policy_of, Policy(), waiting.repository)).max_turns == 30
    records = await site.db.read(lambda db: db.execute(tables.records.select()).all())
    opened = {r.kind: Vault([stored.SECRET_KEY]).open(r.sealed) for r in records if r.sealed}
    assert opened["connector"]["api_key"] == stored.CONNECTOR_KEY
    assert opened["secret"]["value"] == stored.SECRET_VALUE
    for path, name in {"/connectors": "spare", "/secrets": "TOKEN"}.items():
        assert name in str(await api.get(path, scope=scope_of(repo)))


@pytest.mark.slow
@pytest.mark.parametrize("dump", BUSY_DUMPS, ids=lambda path: path.stem)
async def test_queued_running_and_waiting_work_each_finishes_once(own_site, dump):
    site = await own_site(REPOCREW_SECRET_KEY=stored.SECRET_KEY, REPOCREW_RETENTION_DAYS="0")
    repo = await stored.stored_repository(site)
    for title in ("Running", "Queued"):
        await repo.open_issue(title)
    await site.idle()
    await site.server.kill()
    site.db.engine.dispose()
    installation = await repo.get("/installation")
    restore(dump.read_text(), Path(site.db.engine.url.database), repo.id, installation["id"])
    site.script(coder=stored.CODER, helper=[say("An answer.")])

    await site.server.start()
    await site.idle()
    # A second start must not enqueue the same work again.
    await site.server.restart()
    waiting = (await site.sessions(repo))[1]
    await Api(site).post(f"/sessions/{waiting.id}/approve")
    await site.idle()

    ended = [(each.number, each.conclusion) for each in await site.sessions(repo)]
    assert ended == [(1, "success"), (1, "success"), (2, "success"), (3, "success")]
    for number in (2, 3):
        assert sum("An answer." in each for each in await bot_comments(repo, number)) == 1
    assert len(await repo.pulls()) == 1
    assert len(site.model.requests) == 3
    assert "Traceback" not in site.server.log
