"""One server on SQLite is killed, stopped or let down by GitHub. Nothing is lost or doubled."""

import asyncio
import random
import re
from collections import Counter
from datetime import timedelta
from functools import partial

import pytest

from repocrew.simulator.model import call, say
from repocrew.store import tables, transcripts
from repocrew.store.database import now
from tests.support.relay import relaying
from tests.support.site import agent, bot_comments, eventually
from tests.support.stories import Fix, Review, Stories

pytestmark = pytest.mark.slow

FOR_EVER_MS = 600_000


async def writes_of(story):
    """Method, path pattern and how many like it came before, for each write of a story."""
    seen, prefix = Counter(), f"/api/v3{story.repo.path}/"
    for request in await story.site.maintainer.requests():
        if request["method"] != "GET" and request["path"].startswith(prefix):
            path = re.sub(r"\d+", r"\\d+", request["path"].removeprefix(prefix))
            yield request["method"], path, seen[request["method"], path]
            seen[request["method"], path] += 1


async def hold_write(story, method, path, earlier, *, after_write):
    """Gives a test of whether the server is waiting there."""
    person, pattern = story.site.maintainer, f"{story.repo.path}/{path}$"
    if earlier:
        await person.fault(method, pattern, count=earlier, hold_ms=1)
    await person.fault(method, pattern, 500, after_write=after_write, hold_ms=FOR_EVER_MS)
    faults = story.site.simulator.traffic.faults
    return lambda: not any(fault.path.pattern == pattern for fault in faults)


async def test_a_kill_at_every_step_loses_and_doubles_nothing(own_site):
    site = await own_site()
    stories = Stories(site)
    disturbed, replies, has_arrived = {}, [], []
    for kind in (Review, Fix):
        undisturbed = await stories.new(kind)
        await undisturbed.play()
        await site.idle()
        await undisturbed.check(repeated_calls=0)
        async for write in writes_of(undisturbed):
            for after_write in (False, True):
                story = await stories.new(kind)
                has_arrived.append(await hold_write(story, *write, after_write=after_write))
                disturbed[story] = ("after" if after_write else "before", *write)
        for turn in range(len(kind.REPLIES)):
            story = await stories.new(kind)
            replies.append(story.hold(turn))
            has_arrived.append(replies[-1].asked.is_set)
            disturbed[story] = ("model call", turn)
    paths = {point[2] for point in disturbed.values() if len(point) > 2}
    assert {r"pulls/\d+/reviews", r"issues/\d+/comments", "git/refs", "pulls"} <= paths

    playing = asyncio.gather(*(story.play() for story in disturbed))
    await eventually(lambda: all(each() for each in has_arrived), "every story to be held")
    await site.server.kill()
    for reply in replies:
        reply.release()
    await site.server.start()
    await playing
    await site.idle()

    for story, point in disturbed.items():
        print(story.repo.full_name, *point)
        await story.check(repeated_calls=1)


async def test_a_kill_around_the_graphql_write_loses_and_doubles_nothing(own_site):
    """Its path names no repository, so other stories must not be there to take its faults."""
    site = await own_site()
    stories = Stories(site)
    told = []
    for after_write in (False, True):
        told.append(await stories.new(Fix))
        await told[-1].ask()
        await site.maintainer.fault(
            "POST", "/graphql$", 500, after_write=after_write, hold_ms=FOR_EVER_MS
        )
    playing = asyncio.gather(*(story.approve() for story in told))
    await eventually(lambda: not site.simulator.traffic.faults, "both writes to be sent")

    await site.server.restart()
    await playing
    await site.idle()

    for story in told:
        await story.check(repeated_calls=1)


async def test_a_write_that_lands_after_the_restart_is_not_sent_again(own_site):
    site = await own_site()
    story = await Stories(site).new(Review)
    await site.maintainer.fault("POST", "/reviews$", hold_ms=6000)
    playing = asyncio.create_task(story.play())
    await eventually(lambda: not site.simulator.traffic.faults, "the review to be sent")
    # As if it had waited for its turn behind other writes.
    paced = tables.writes.update().values(created_at=now() - timedelta(minutes=1))
    await site.db.write(lambda db: db.execute(paced))

    await site.server.restart()
    await playing

    async def all_are_answered():
        return all(each["status"] is not None for each in await site.maintainer.requests())

    await eventually(all_are_answered)
    await story.check(repeated_calls=0)


async def test_an_interrupted_command_is_not_run_again(own_site):
    site = await own_site()
    site.script(call("run_command", command="sleep 600"), say("It was cut short."))
    repo = await site.repo(coder=agent(kind="code", approval="none"))
    await repo.open_issue("Run it", "@coder go")
    [session] = await eventually(partial(site.sessions, repo))

    async def has_started():
        steps = await site.db.read(transcripts.steps_of, session.id)
        return any(step.content["kind"] == "started" for step in steps)

    await eventually(has_started, "the command to start")
    await site.server.restart()
    await site.idle()

    assert "It was not run again" in site.model.requests[-1].last_result
    assert sum("It was cut short." in each for each in await bot_comments(repo, 1)) == 1


async def test_a_shutdown_keeps_the_call_in_flight_and_starts_no_other(own_site):
    site = await own_site()
    stories = Stories(site)
    answered, unanswered, writing = [await stories.new(Review) for _ in range(3)]
    in_time, too_late = answered.hold(0), unanswered.hold(0)
    playing = asyncio.gather(answered.play(), unanswered.play())
    await in_time.reached()
    await too_late.reached()
    await site.maintainer.fault("POST", "/reviews$", hold_ms=7000)
    playing = asyncio.gather(playing, writing.play())
    await eventually(lambda: not site.simulator.traffic.faults, "the review to be sent")

    stopping = asyncio.create_task(site.server.stop())
    await eventually(lambda: "Stopping" in site.server.log)
    in_time.release()

    assert await stopping == 0
    assert (answered.model_calls, len(await writing.repo.reviews(1))) == (1, 1)
    too_late.release()
    await site.server.start()
    await playing
    await site.idle()
    await answered.check(repeated_calls=0)
    await writing.check(repeated_calls=0)
    await unanswered.check(repeated_calls=1)
    assert "had no workflow" not in site.server.log


async def plan_faults(story, chance):
    """About one request in four fails, to the API and to git."""
    fault = partial(story.site.maintainer.fault, "*", rf"/{story.repo.full_name}\b")
    for _ in range(10):
        await fault(count=chance.randint(1, 5), hold_ms=1)
        status = chance.choices([500, 502, 503, 0, 429], [3, 3, 3, 6, 1])[0]
        await fault(status, after_write=status != 429 and chance.random() < 0.5)


async def test_faults_lost_answers_and_jumbled_deliveries_lose_and_double_nothing(own_site):
    site, chance = await own_site(), random.Random(5)
    stories = Stories(site)
    told = [await stories.new(kind) for kind in (Review, Fix) * 5]
    for story in told:
        await plan_faults(story, chance)

    async with relaying(site, [site.server], chance):
        playing = asyncio.gather(*(story.play() for story in told))
        model_calls = 0
        while not playing.done():
            # Tied to progress, or on a slow machine no token would outlive a fetch.
            if model_calls < (model_calls := len(site.model.requests)):
                await site.maintainer.expire_tokens()
            await site.maintainer.redeliver(
                chance.choice(await site.maintainer.deliveries())["guid"]
            )
            await asyncio.wait([playing], timeout=1)
        await playing
        await site.idle()

    statuses = {each["status"] for each in await site.maintainer.requests()}
    assert {0, 401, 429, 500, 502, 503} <= statuses
    for story in told:
        await story.check(repeated_calls=0)
