"""Several servers on one Postgres database."""

import asyncio
import contextlib
import re
import signal
import time
from collections import Counter

import aiohttp
import pytest

from repocrew.engine.queues import ROUND
from repocrew.simulator import Simulator
from repocrew.simulator.model import ScriptedModel, call, in_turns, say
from repocrew.store import nodes
from tests.support.coding import assign, coder, needs_sandbox, states, tell
from tests.support.postgres import running_postgres
from tests.support.relay import relaying
from tests.support.site import Held, Server, Site, agent, bot_comments, eventually
from tests.support.stories import Fix, Review, Stories


@pytest.fixture(scope="module")
async def postgres():
    async with running_postgres() as postgres:
        yield postgres


@pytest.fixture
async def cluster(postgres, tmp_path):
    """Starts three nodes at once on an empty database, behind a load balancer."""
    async with contextlib.AsyncExitStack() as stack:
        http = await stack.enter_async_context(aiohttp.ClientSession())
        simulator = await stack.enter_async_context(Simulator(tmp_path / "github", ""))
        model = await stack.enter_async_context(ScriptedModel(in_turns(say("Done."))))

        async def start(timeout, **env):
            env |= {
                "REPOCREW_SECRET_KEY": "shared-by-the-nodes",
                "REPOCREW_NODE_TIMEOUT_SECONDS": str(timeout),
                "DATABASE_URL": await postgres.new_database(),
            }
            site = Site(tmp_path, http, simulator, model, env)
            stack.callback(site.db.close)
            servers = [site.server, Server(site.folder, site.env), Server(site.folder, site.env)]
            for server in servers:
                server.env["REPOCREW_DATA_DIR"] = str(site.folder / f"data-{server.port}")
                stack.callback(check_log, server)
                stack.push_async_callback(server.kill)
            await asyncio.gather(*(server.start() for server in servers))
            return site, await stack.enter_async_context(relaying(site, servers))

        yield start


def check_log(server):
    print(server.log)
    # DBOS words this one warning of an outage as a traceback.
    lines = [line for line in server.log.splitlines() if "Exception polling schedules" not in line]
    assert not any("Traceback" in line for line in lines)


async def holders(site, servers):
    """The server of each session that is running."""
    running = await site.queues.workflows(status="PENDING", name=ROUND)
    ids = [each.executor_id for each in running]
    return [server for each in ids for server in servers if f"-{server.process.pid}-" in each]


async def held_stories(site):
    """Reviews and coders, each in the middle of a model call that is followed by a write."""
    stories = Stories(site)
    told = [await stories.new(kind) for kind in (Review, Fix) * 3]
    replies = [story.hold(1 if isinstance(story, Review) else 2) for story in told]
    playing = asyncio.gather(*(story.play() for story in told))
    await asyncio.gather(*(reply.reached() for reply in replies))
    await site.dispatched()

    async def finish():
        for reply in replies:
            reply.release()
        await playing

    return told, finish


async def remove_busiest(site, relay):
    [(server, sessions)] = Counter(await holders(site, relay.servers)).most_common(1)
    relay.servers.remove(server)
    return server, sessions


async def check(told, repeated_calls):
    for story in told:
        await story.check(repeated_calls=repeated_calls)


async def test_the_others_finish_what_a_frozen_or_killed_node_held(cluster):
    site, relay = await cluster(timeout=8)
    told, finish = await held_stories(site)
    frozen, _ = await remove_busiest(site, relay)

    frozen.process.send_signal(signal.SIGSTOP)
    await finish()
    await check(told, repeated_calls=1)
    # It wakes up to the model's answers, and means to act on them.
    frozen.process.send_signal(signal.SIGCONT)
    relay.servers.append(frozen)
    await eventually(lambda: site.db.read(lambda db: nodes.count(db) == 3), "it to join again")

    more, finish = await held_stories(site)
    killed, sessions = await remove_busiest(site, relay)
    await killed.kill()
    await finish()
    await site.idle()

    await check(told + more, repeated_calls=1)
    assert sum(story.model_calls - len(story.REPLIES) for story in more) >= sessions


async def test_limits_cancelling_and_a_shutdown_reach_across_nodes(cluster):
    # So long that no time-out can be what hands the work over.
    site, relay = await cluster(timeout=3600, REPOCREW_MAX_CONCURRENT_SESSIONS="2")
    servers, reply = relay.servers, Held(say("An answer."))
    site.script(reply)
    repo = await site.repo(helper=agent(kind="chat"))

    await asyncio.gather(*(repo.open_issue("A question", "@helper why?") for _ in range(6)))
    await site.dispatched()
    await eventually(lambda: len(site.model.requests) == 2)
    assert Counter(s.state for s in await site.sessions(repo)) == {"running": 2, "queued": 4}

    leaving, sessions = await remove_busiest(site, relay)
    assert await leaving.stop() == 0
    await eventually(lambda: len(site.model.requests) == 2 + sessions, "the others to go on")

    # One node holds each; whichever hears of it, no holder is left.
    for number in range(6, 0, -1):
        await repo.comment(number, "/crew cancel")
    await site.idle()
    assert await holders(site, servers) == []
    assert {each.conclusion for each in await site.sessions(repo)} == {"cancelled"}
    for number in range(1, 7):
        assert not any("An answer." in each for each in await bot_comments(repo, number))


async def test_postgres_going_down_costs_no_delivery_no_model_call_and_no_takeover(
    cluster, postgres
):
    timeout = 8
    site, relay = await cluster(timeout=timeout)
    told, finish = await held_stories(site)
    unheard = await told[0].stories.new(Review)
    await site.dispatched()

    await postgres.stop()
    went_down = time.monotonic()
    try:
        finishing = asyncio.gather(finish(), unheard.play())
        assert await unheard.first_answer() == 503
        for server in relay.servers:
            async with site.http.get(f"{server.url}/healthz") as health:
                assert health.status == 503
        async with site.http.get(f"{site.server.url}/metrics") as metrics:
            assert "repocrew_database_up 0" in await metrics.text()
        await asyncio.sleep(went_down + timeout - time.monotonic())
    finally:
        await postgres.start()
    await finishing
    await site.idle()

    await check([*told, unheard], repeated_calls=0)
    assert not any("Took over" in server.log for server in relay.servers)


async def test_a_node_stops_although_the_database_does_not_answer(cluster):
    site, _ = await cluster(timeout=3600)

    with site.db.engine.begin() as db:
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        db.exec_driver_sql("LOCK TABLE nodes")
        assert await site.server.stop() == 1

    assert "Not stopped after" in site.server.log


async def test_a_sessions_commands_stay_on_one_node_until_it_is_gone(cluster):
    await needs_sandbox()
    site, relay = await cluster(timeout=4)
    count = call("run_command", command="echo >> ~/count; echo ran $(wc -l < ~/count)")
    site.script(*[count] * 6, say("Done."))
    repo = await site.repo(coder=coder(approval="commits"))
    await assign(site, repo)

    for _ in range(5):
        await tell(site, repo, 1, "/crew approve")
    [session] = await site.sessions(repo)
    [home] = [each for each in relay.servers if f"-{each.process.pid}-" in session.progress.node]
    relay.servers.remove(home)
    # Killed, it still counts as alive when the next round is queued for it.
    await home.kill()
    await tell(site, repo, 1, "/crew approve")

    assert await states(site, repo) == ["success"]
    assert re.findall(r"ran (\d)", "".join(site.model.requests[-1].results)) == list("123451")
    assert list(site.folder.glob("data-*/sandboxes/session-*"))
    await home.start()
    await eventually(lambda: not list(site.folder.glob("data-*/sandboxes/session-*")), "clean-up")
