"""Many sessions at once: hundreds that run, and 1,000 that wait."""

import asyncio
import time
from statistics import median

from benchmarks.rig import (
    Posts,
    benchmark_site,
    cpu_seconds,
    held_deliveries,
    memory_mib,
    send_at_once,
)
from benchmarks.targets import report
from repocrew.simulator.model import call, say
from tests.support.site import agent

RUNNING, WAITING = 500, 1000
CALLS, CALL_SECONDS = 3, 2
RUNS = 3
IDLE_SECONDS = 20
ANSWER = "Here is the answer."
NO_LIMITS = {
    "REPOCREW_MAX_CONCURRENT_SESSIONS": "0",
    "REPOCREW_MAX_SESSIONS_PER_DAY": "0",
    "REPOCREW_GITHUB_WRITES_PER_MINUTE": "0",
}


async def slow_model(request):
    await asyncio.sleep(CALL_SECONDS)
    return call("get_issue") if request.turn < CALLS - 1 else say(ANSWER)


async def issues(site, repo, count):
    async with held_deliveries(site.simulator, "issues") as deliveries:
        for number in range(count):
            await repo.open_issue(f"Question {number}", "How does this work?")
    return deliveries


async def one_run(count, **settings):
    async with benchmark_site(**NO_LIMITS, **settings) as site:
        site.model.respond = slow_model
        repo = await site.repo(helper=agent(kind="chat", triggers="[issue_opened]"))
        await repo.open_issue("To warm up")
        await site.idle()
        deliveries = await issues(site, repo, count)
        posts, server = Posts(site.simulator, ANSWER), site.server.process
        start, cpu, own_cpu = time.perf_counter(), cpu_seconds(server), time.process_time()
        answers = await send_at_once(f"{site.server.url}/webhook", deliveries)
        seconds = await posts.reach(count) - start
        cpu, own_cpu = cpu_seconds(server) - cpu, time.process_time() - own_cpu
        return seconds, cpu, own_cpu, memory_mib(server, "VmHWM"), max(answers)


async def running(run=one_run):
    times, cpu, own_cpu, peaks, answers = zip(
        *[await run(RUNNING) for _ in range(RUNS)], strict=True
    )
    each = ", ".join(f"{seconds:.1f}" for seconds in sorted(times))
    print(f"{RUNNING} sessions all finished, from the webhooks to the last answer: {each} s")
    print(f"Median CPU: the server {median(cpu):.1f} s, the stand-ins {median(own_cpu):.1f} s")
    report(f"every delivery answered within 2 s ({max(answers):.1f})", max(answers) <= 2)
    report(f"every run under 300 MiB ({max(peaks):.0f})", max(peaks) < 300)


async def idle_percent(server):
    await asyncio.sleep(3)
    before = cpu_seconds(server)
    await asyncio.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(server) - before) / IDLE_SECONDS


async def waiting():
    async with benchmark_site(delay_ms=0, **NO_LIMITS) as site:
        site.script(say(ANSWER))
        careful = agent(kind="chat", triggers="[issue_opened]", approval="all_writes")
        repo = await site.repo(helper=careful)
        empty = await idle_percent(site.server.process)
        posts = Posts(site.simulator, "Waiting for approval")
        for number in range(WAITING):
            await repo.open_issue(f"Question {number}")
        await posts.reach(WAITING)
        await site.idle()
        assert [each.state for each in await site.sessions(repo)] == ["waiting_approval"] * WAITING
        full = await idle_percent(site.server.process)
    print(
        f"Idle CPU, of one core: {empty:.2f}% with no session, {full:.2f}% with {WAITING} waiting"
    )
    report("waiting sessions add under 0.2% of a core", full - empty < 0.2)


if __name__ == "__main__":
    asyncio.run(running())
    asyncio.run(waiting())
