"""Deliveries that were missed, and work that goes wrong, still come to an end."""

import asyncio
import resource
import sqlite3
from contextlib import closing

import pytest

from repocrew.simulator.model import say
from repocrew.store import deliveries, sessions, tables
from tests.support.site import Held, Server, agent, bot_comments, eventually, running_site
from tests.support.stories import Review, Stories


async def statuses(site, event):
    return [each["status"] for each in await site.maintainer.deliveries() if each["event"] == event]


async def health(site):
    async with site.http.get(f"{site.server.url}/healthz") as response:
        return response.status


@pytest.mark.slow
async def test_what_was_missed_while_down_is_recovered_but_not_by_a_new_database(own_site):
    site = await own_site()
    story = await Stories(site).new(Review)
    await site.server.kill()
    playing = asyncio.create_task(story.play())
    await story.first_answer()

    await site.server.start()
    await playing
    await site.idle()
    assert await statuses(site, "pull_request") == [0, 202]

    await site.server.kill()
    await story.repo.comment(1, "Nobody hears this.")
    await site.simulator.settle()
    site.server.env["REPOCREW_DATA_DIR"] = str(site.folder / "other-data")
    await site.server.start()

    async def is_heard():
        return await statuses(site, "issue_comment") == [0, 202]

    await eventually(is_heard, "the one delivery that no database has")
    assert await statuses(site, "pull_request") == [0, 202]
    await story.check(repeated_calls=0)


@pytest.mark.slow
async def test_a_full_or_locked_database_answers_503_in_time_and_is_caught_up(own_site):
    site = await own_site()
    stories = Stories(site)
    when_full, when_locked = await stories.new(Review), await stories.new(Review)
    await site.idle()

    async def is_refused(story):
        playing = asyncio.create_task(story.play())
        # The simulator waits 10 s, as GitHub does, and logs 0 after that.
        assert await story.first_answer() == 503
        assert await health(site) == 503
        return playing

    # The server may write no file beyond this size, which leaves room only in its log.
    pid, unlimited = site.server.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (64 * 1024, unlimited))
    playing = await is_refused(when_full)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    await playing
    await site.idle()

    with closing(sqlite3.connect(site.db.engine.url.database, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        playing = await is_refused(when_locked)
    await playing
    await site.idle()

    await when_full.check(repeated_calls=0)
    await when_locked.check(repeated_calls=0)

    async def is_healthy():
        return await health(site) == 200

    await eventually(is_healthy)


@pytest.mark.slow
async def test_a_workflow_whose_end_could_not_be_stored_does_not_block_its_item(tmp_path):
    # A full disk, at the one moment when our own writes are done and the queue's is not.
    refuse = """CREATE TRIGGER full BEFORE UPDATE ON workflow_status
        WHEN new.status IN ('SUCCESS', 'ERROR') BEGIN SELECT RAISE(ABORT, 'disk is full'); END"""
    async with running_site(tmp_path, REPOCREW_NODE_TIMEOUT_SECONDS="1") as site:
        site.script(say("An answer."))
        repo = await site.repo(helper=agent(kind="chat"))
        await site.idle()
        await site.db.write(lambda db: db.exec_driver_sql(refuse))
        await repo.open_issue("A question")
        await eventually(lambda: "disk is full" in site.server.log)
        await site.db.write(lambda db: db.exec_driver_sql("DROP TRIGGER full"))

        await repo.comment(1, "@helper why?")
        await site.idle()

        assert sum("An answer." in each for each in await bot_comments(repo, 1)) == 1
        await eventually(lambda: "dropped workflows" in site.server.log)


@pytest.mark.slow
async def test_a_second_server_on_one_sqlite_database_is_refused(site):
    second = Server(site.folder, site.env)
    starting = asyncio.create_task(second.start())
    await asyncio.gather(starting, return_exceptions=True)
    await second.kill()

    assert second.process.returncode == 1
    assert "Another repocrew server is using" in second.log
    assert await health(site) == 200


@pytest.mark.slow
async def test_broken_or_abandoned_work_ends_visibly_and_holds_nothing_up(tmp_path):
    async with running_site(tmp_path) as site:
        reply = Held(say("An answer."))
        site.script(reply)
        repo = await site.repo(helper=agent(kind="chat"))
        for number in (1, 2, 3):
            await repo.open_issue(f"Question {number}", "@helper why?")
            await eventually(lambda number=number: len(site.model.requests) == number)
        await site.dispatched()
        _, unreadable, outdated = await site.sessions(repo)
        await site.maintainer.fault("GET", f"{repo.path}/commits/", 500, hold_ms=600_000)
        await repo.open_issue("Question 4", "@helper why?")
        await eventually(lambda: not site.simulator.traffic.faults)
        await repo.comment(4, "@helper and how?")
        await site.simulator.settle()
        await site.server.kill()

        def damage(db):
            # No release writes these, so reading them stands in for a bug.
            steps, rows = tables.steps, tables.deliveries
            db.execute(steps.update().where(steps.c.session_id == unreadable.id).values(content={}))
            garble = rows.update().where(rows.c.number == 4, rows.c.name == "issues")
            garbled = db.scalar(garble.values(content={"a": 1}).returning(rows.c.id))
            sessions.update(db, outdated.id, definition={"handle": "helper", "tools": ["gone"]})
            return garbled

        garbled = await site.db.write(damage)
        reply.release()
        await site.server.start()
        await site.idle()

        assert "internal error" in await site.db.read(deliveries.outcome_of, garbled)
        ended = [(each.number, each.conclusion) for each in await site.sessions(repo)]
        assert ended == [(1, "success"), (2, "failure"), (3, "failure"), (4, "success")]
        assert all(each.reported for each in await site.sessions(repo))
        for number in (1, 4):
            assert sum("An answer." in each for each in await bot_comments(repo, number)) == 1
        for number in (2, 3):
            assert any("internal error" in each for each in await bot_comments(repo, number))
        assert f'"delivery": "{garbled}"' in site.server.log
        assert f'"session": {unreadable.id}' in site.server.log
