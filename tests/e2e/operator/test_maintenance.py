"""`doctor`, `backup` and `rekey`."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from repocrew.simulator.model import call, http_error, say
from repocrew.store import tables
from tests.support.api import Api, repocrew
from tests.support.site import agent, free_port

KEY = "key-of-the-connector"
NO_COMMANDS = {"REPOCREW_ALLOW_COMMANDS": "false"}


def faults(output):
    return [line for line in output.splitlines() if line.startswith("FAULT")]


async def test_doctor_names_the_setting_for_each_fault(own_site, tmp_path):
    site = await own_site(**NO_COMMANDS)
    await site.repo()
    connector = {"name": "stored", "base_url": site.model.url, "default_model": "plain"}
    stored = await Api(site).store("connector", "system", **connector, api_key=KEY)
    nowhere = f"http://127.0.0.1:{free_port()}"
    site.script(call("report", status="ready"))

    healthy = await repocrew(site, "doctor")
    assert healthy.count("calls tools") == 2 and "installed at maintainer" in healthy

    site.script(lambda r: say("Ready.") if r.body["model"] == "plain" else http_error(401, "No."))
    output = await repocrew(site, "doctor", code=1, GITHUB_APP_ID="999", REPOCREW_MAX_TURNS="many")
    named = "REPOCREW_MAX_TURNS", "GITHUB_APP_ID", "OPENAI_API_KEY", f"connector {stored['id']}"
    assert all(name in line for name, line in zip(named, faults(output), strict=True))

    (garbled := tmp_path / "garbled.sqlite").write_text(
        "Not a database, but long enough to be one."
    )
    broken = {
        "GITHUB_API_URL": nowhere,
        "OPENAI_BASE_URL": nowhere,
        "DATABASE_URL": f"sqlite:///{garbled}",
    }
    output = await repocrew(site, "doctor", code=1, **broken)
    assert all(name in line for name, line in zip(broken, faults(output), strict=True))

    bare = {"OPENAI_BASE_URL": None, "OPENAI_API_KEY": None, "REPOCREW_DATA_DIR": "unused"}
    [lack] = faults(await repocrew(site, "doctor", code=1, **bare))
    assert "OPENAI_BASE_URL" in lack

    (site.folder / "data/secret.key").unlink()
    broken = {"GITHUB_PRIVATE_KEY_PATH": "lost", "REPOCREW_PRICES": "{", "REPOCREW_SECRET_KEY": "x"}
    output = await repocrew(site, "doctor", code=1, **broken)
    assert all(name in line for name, line in zip(broken, faults(output), strict=True))


@pytest.mark.slow
async def test_a_backup_taken_under_load_restores_whole(own_site, tmp_path):
    site = await own_site()
    api, repo = Api(site), await site.repo(helper=agent(provider="stored"))
    await api.store("connector", "system", name="stored", base_url=site.model.url, api_key=KEY)
    site.script(call("list_files"), say("Done."))
    finished = await api.run(repo, "helper")
    data, copy = site.folder / "data", tmp_path / "backups" / "night's copy.sqlite"

    backing_up = asyncio.create_task(repocrew(site, "backup", copy))
    while not backing_up.done():
        await asyncio.gather(*(api.run(repo, "helper") for _ in range(4)))
    await backing_up

    assert "live database" in await repocrew(site, "backup", data / "repocrew.sqlite", code=1)
    assert [(each, each.stat().st_mode & 0o777) for each in copy.parent.iterdir()] == [
        (copy, 0o600)
    ]
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        counted = db.execute("SELECT sum(sessions), sum(tokens) FROM usage").fetchone()
        assert counted == db.execute("SELECT count(*), sum(tokens) FROM sessions").fetchone()

    await site.server.kill()
    site.db.engine.dispose()
    for file in data.glob("repocrew.sqlite*"):
        file.unlink()
    shutil.copy(copy, data / "repocrew.sqlite")
    await site.server.start()
    await site.idle()

    assert [each.conclusion for each in await site.sessions(repo)] == ["success"] * counted[0]
    assert counted[0] > 1
    assert await api.get(f"/sessions/{finished['id']}") == finished
    await api.run(repo, "helper")
    assert site.model.requests[-1].headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.slow
async def test_after_rekey_the_old_key_opens_nothing_and_is_not_needed(own_site):
    site = await own_site(REPOCREW_SECRET_KEY="the-old-key")
    api, repo = Api(site), await site.repo(helper=agent(provider="stored"))
    await api.store("connector", "system", name="stored", base_url=site.model.url, api_key=KEY)
    deleted = await api.store("secret", "system", name="A", value="a" * 9000, hosts=["a.invalid"])
    await api.store("secret", "system", name="B", value="value-of-b", hosts=["a.invalid"])
    old = await site.db.read(lambda db: list(db.scalars(sa.select(tables.records.c.sealed))))
    await api.send("DELETE", f"/secrets/{deleted['id']}", 204)

    refused = await repocrew(site, "rekey", code=1, REPOCREW_SECRET_KEY="the-new-key")
    site.server.env["REPOCREW_SECRET_KEY"] = "the-new-key,the-old-key"
    await site.server.restart()
    done = await repocrew(site, "rekey")

    assert "REPOCREW_SECRET_KEY" in refused and "key: 2." in done
    files = "".join(f.read_text("latin-1") for f in site.folder.glob("data/repocrew.sqlite*"))
    assert not any(sealed[-60:] in files for sealed in old)
    site.server.env["REPOCREW_SECRET_KEY"] = "the-new-key"
    await site.server.restart()
    assert (await api.run(repo, "helper"))["conclusion"] == "success"
    assert site.model.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
