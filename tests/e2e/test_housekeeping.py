"""What time does to stored data, and what monitors are shown."""

import os
from datetime import timedelta

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from repocrew.engine.delivery_log import CHECKED
from repocrew.simulator.model import say
from repocrew.store import checkpoints, tables, transcripts
from repocrew.store.database import now
from tests.support.site import agent, bot_comments, eventually
from tests.support.stories import Fix, Review, Stories

TIMES = {
    tables.sessions: ("created_at", "ended_at"),
    tables.deliveries: ("received_at",),
    tables.writes: ("created_at",),
}


def age(db, repo, days):
    for table, columns in TIMES.items():
        for column in columns:
            old = table.update().where(
                table.c.repository_id == repo.id, table.c[column].is_not(None)
            )
            db.execute(old.values({column: now() - timedelta(days=days)}))


def kept(db, repo):
    def count(table, *conditions):
        query = sa.select(sa.func.count()).select_from(table)
        return db.scalar(query.where(table.c.repository_id == repo.id, *conditions))

    ids = db.scalars(
        sa.select(tables.sessions.c.id).where(tables.sessions.c.repository_id == repo.id)
    )
    found = {
        "transcript": sum(transcripts.length(db, each) for each in ids.all()),
        "session": count(tables.sessions),
        "writes": count(tables.writes),
        "delivery ids": count(tables.deliveries),
        "deliveries": count(tables.deliveries, tables.deliveries.c.content.is_not(None)),
    }
    return {name for name, number in found.items() if number}


@pytest.mark.slow
async def test_old_data_goes_by_scope_and_unanswered_approvals_expire(own_site):
    site = await own_site()
    stories = Stories(site)
    closed, recent, strict = [await stories.new(Review) for _ in range(3)]
    still_open, waiting, forgotten = [await stories.new(Fix) for _ in range(3)]
    for story in (closed, recent, strict):
        await story.play()
        await story.repo.close(1)
    await still_open.play()
    await waiting.ask()
    await forgotten.ask()
    await site.idle()
    await site.server.kill()
    [unanswered] = await site.sessions(forgotten.repo)

    def let_time_pass(db):
        for story, days in {closed: 91, still_open: 91, waiting: 91, recent: 89, strict: 2}.items():
            age(db, story.repo, days)
        wish = {"scope": f"repo:{strict.repo.id}", "wishes": {"retention_days": 1}}
        db.execute(tables.scope_settings.insert(), wish)
        asked = tables.approvals.update().where(tables.approvals.c.session_id == unanswered.id)
        db.execute(asked.values(requested_at=now() - timedelta(days=7, minutes=1)))
        db.execute(sa.text("UPDATE workflow_status SET completed_at = 1"))
        # The simulator's log does not age, and would bring the deliveries back.
        checkpoints.put(db, CHECKED, now() + timedelta(hours=1))

    await site.db.write(let_time_pass)
    data = site.folder / "data"
    stale, fresh = data / "sandboxes/stale", data / "sandboxes/fresh"
    for folder in (stale, fresh):
        folder.mkdir(parents=True)
    unused, used = data / "repositories/1.git", data / "repositories/2.git"
    for store in (unused, used):
        store.mkdir(parents=True)
        store.with_suffix(".use").touch()
    for path in (stale, unused.with_suffix(".use")):
        os.utime(path, (0, (now() - timedelta(days=9)).timestamp()))
    await site.server.start()

    async def has_swept():
        old = sa.text("SELECT count(*) FROM workflow_status WHERE completed_at = 1")
        if await site.db.read(lambda db: db.scalar(old)):
            return False
        return not await site.sessions(strict.repo) and (
            (await site.sessions(forgotten.repo))[0].reported
        )

    await eventually(has_swept, "the sweeps at start-up")
    await eventually(lambda: not (stale.exists() or unused.exists()), "the disk to be swept")
    assert fresh.exists()
    assert used.exists()
    everything = {"transcript", "session", "writes", "delivery ids", "deliveries"}
    assert await site.db.read(kept, closed.repo) == set()
    assert await site.db.read(kept, recent.repo) == everything
    assert await site.db.read(kept, strict.repo) == {"delivery ids"}
    assert await site.db.read(kept, still_open.repo) == {"session", "writes"}
    assert [each.conclusion for each in await site.sessions(forgotten.repo)] == ["timed_out"]
    assert any("within 7 days" in each for each in await bot_comments(forgotten.repo, 1))

    await waiting.approve()
    await waiting.check(repeated_calls=0)


async def scrape(site):
    async with site.http.get(f"{site.server.url}/metrics") as response:
        text = await response.text()
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    return text, {(each.name, *sorted(each.labels.values())): each.value for each in samples}


async def test_metrics_count_the_work_and_name_no_repository(site):
    site.script(say("An answer."))
    repo = await site.repo(helper=agent(kind="chat"))
    await site.idle()
    _, before = await scrape(site)

    await repo.open_issue("A question", "@helper why?")
    await site.idle()
    await site.maintainer.redeliver((await site.maintainer.deliveries())[-1]["guid"])

    text, after = await scrape(site)
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    [session] = await site.sessions(repo)
    assert grown["repocrew_sessions", "completed", "success"] == 1
    assert grown["repocrew_tokens_total",] == session.tokens > 0
    assert grown["repocrew_deliveries_total", "duplicate"] == 1
    assert grown["repocrew_deliveries_total", "stored"] >= 1
    assert grown["repocrew_github_requests_total", "201", "POST"] >= 1
    assert grown["repocrew_queue_latency_seconds_count", "sessions"] == 1
    assert after["repocrew_database_up",] == 1
    assert not any(name in text for name in ("maintainer", "helper"))
