"""Each job is in the hands of one workflow, and a lane's jobs run one after another."""

import asyncio

import pytest

from repocrew.store import jobs, repositories, sessions
from repocrew.store.migrations import migrate
from repocrew.store.models import Origin, Standing
from tests.support.events import definition, event


@pytest.fixture(autouse=True)
async def migrated(db):
    await db.write(migrate)


async def queue(db, *names):
    """A name's first letter is its lane."""
    for name in names:
        await db.write(jobs.add, delivery_id=name, lane=name[0])


async def handed_to(db, workflow, most=100):
    count = await db.write(jobs.hand_out, workflow, most)
    held = await db.read(jobs.held_by, workflow)
    assert count == len(held)
    return {job.delivery_id or job.session_id: job for job in held}


def add_round(db):
    happened = event("opened")
    repositories.remember(db, happened.repository)
    origin = Origin(event=happened, trigger="mention", standing=Standing(person="maintainer"))
    session_id = sessions.add(db, definition(), origin, 0)
    sessions.update(db, session_id, state="running", round=1)
    jobs.add(db, session_id=session_id, round=1)
    return session_id


async def test_a_lane_moves_on_only_when_its_job_is_done(db):
    await queue(db, "a1", "b1", "a2", "a3")

    first = await handed_to(db, "first")
    assert list(first) == ["a1", "b1"]
    assert await handed_to(db, "too early") == {}

    await db.write(jobs.remove, first["a1"].id)
    assert list(await handed_to(db, "second")) == ["a2"]


async def test_a_poll_sees_only_what_nobody_holds(db):
    await queue(db, "a1")
    assert await db.read(jobs.any_waits)

    await handed_to(db, "first")
    assert not await db.read(jobs.any_waits)


async def test_a_job_that_arrives_late_with_a_lower_id_waits_for_its_lane(db):
    await db.write(jobs.add, id=10, delivery_id="a2", lane="a")
    await handed_to(db, "first")
    await db.write(jobs.add, id=5, delivery_id="a1", lane="a")

    assert await handed_to(db, "second") == {}


async def test_sessions_go_before_deliveries_and_share_no_lane(db):
    await queue(db, "a1", "b1")
    rounds = [await db.write(add_round) for _ in range(2)]

    assert list(await handed_to(db, "first", most=3)) == ["a1", *rounds]


async def test_workflows_that_ask_at_once_share_no_job(db):
    names = [f"{lane}{turn}" for turn in (1, 2) for lane in "abcdefghijkl"]
    await queue(db, *names)

    shares = await asyncio.gather(*(handed_to(db, f"workflow {n}", most=3) for n in range(6)))

    assert sorted(name for share in shares for name in share) == names[:12]


async def test_what_is_taken_back_keeps_its_place(db):
    await queue(db, "a1", "b1", "a2")
    await handed_to(db, "lost", most=1)
    await handed_to(db, "alive")

    assert await db.write(jobs.take_back, ["lost"]) == 1
    assert await db.read(jobs.holders) == {"alive"}
    assert list(await handed_to(db, "next")) == ["a1"]


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"lease": 7}, True),
        ({"state": "completed"}, True),
        ({"state": "completed", "reported": True}, False),
        ({"state": "waiting_approval"}, False),
        ({"state": "queued"}, False),
        ({"round": 2}, False),
    ],
)
async def test_a_round_keeps_its_job_until_it_is_over(db, change, is_kept):
    session_id = await db.write(add_round)
    job = (await handed_to(db, "first"))[session_id]
    await db.write(sessions.update, session_id, **change)

    await db.write(jobs.remove, job.id)

    assert await db.read(jobs.held_by, "first") == [job] * is_kept
