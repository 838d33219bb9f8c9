import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from repocrew.engine.jobs import Jobs, persist
from repocrew.engine.metrics import Metrics
from repocrew.engine.queues import Queues
from repocrew.github import Unavailable
from repocrew.sessions.lifecycle import Superseded
from repocrew.store import jobs
from repocrew.store.database import Database, DatabaseUnavailable
from repocrew.store.migrations import migrate


def failing(*errors):
    left = list(errors)

    async def job():
        if left:
            raise left.pop(0)

    return job, left


async def test_outages_are_ridden_out():
    job, left = failing(Unavailable(502, "Bad gateway"), DatabaseUnavailable("down"))
    assert await persist(job) is None
    assert left == []


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (Unavailable(502, "Bad gateway"), "repocrew gave up after trying for 0 hours."),
        (KeyError("a bug"), "repocrew hit an internal error (KeyError)."),
        (Superseded(), None),
        # Giving up could not be stored either.
        (DatabaseUnavailable("down"), None),
    ],
)
async def test_what_ends_a_job_whose_patience_is_spent(error, reason):
    job, _ = failing(error)
    assert await persist(job, patience_hours=0) == reason


async def test_a_job_whose_end_fails_is_run_again_without_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("repocrew.engine.jobs.LONGEST_WAIT_SECONDS", 0)
    refuse = """CREATE TRIGGER bug BEFORE DELETE ON jobs WHEN old.delivery_id = 'unlucky'
        BEGIN SELECT RAISE(ABORT, 'a bug'); END"""
    dispatched = []

    async def dispatch(delivery_id):
        if delivery_id in dispatched:
            await db.write(lambda connection: connection.exec_driver_sql("DROP TRIGGER bug"))
        dispatched.append(delivery_id)

    with closing(Database(f"sqlite:///{tmp_path}/db.sqlite")) as db:
        await db.write(migrate)
        await db.write(lambda connection: connection.exec_driver_sql(refuse))
        for name in ("unlucky", "other"):
            await db.write(jobs.add, delivery_id=name, workflow="shared")
        dispatcher = SimpleNamespace(dispatch=dispatch)

        await Jobs(db, Queues(db), dispatcher, None, None, Metrics(db, None)).run_all("shared")

        assert dispatched == ["unlucky", "other", "unlucky"]
        assert await db.read(jobs.holders) == set()


async def test_a_workflow_outlasts_its_jobs_though_one_is_cancelled(tmp_path):
    async def dispatch(delivery_id):
        if delivery_id == "cancelled":
            raise asyncio.CancelledError

    with closing(Database(f"sqlite:///{tmp_path}/db.sqlite")) as db:
        await db.write(migrate)
        for name in ("cancelled", "other"):
            await db.write(jobs.add, delivery_id=name, workflow="shared")
        dispatcher = SimpleNamespace(dispatch=dispatch)

        await Jobs(db, Queues(db), dispatcher, None, None, Metrics(db, None)).run_all("shared")

        assert [job.delivery_id for job in await db.read(jobs.held_by, "shared")] == ["cancelled"]
