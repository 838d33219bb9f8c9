"""Reviews in a quiet repository, while its sibling has 200 mentions waiting for the write limit."""

import asyncio
import os
import time

from benchmarks.rig import benchmark_site, held_deliveries, send_at_once
from benchmarks.targets import report
from repocrew.simulator.model import say
from tests.support.reviewing import calc, review, reviewer
from tests.support.site import agent, eventually

MENTIONS = 200
LIMIT = 80
# Seconds after the mentions: as they are dispatched, once the limit binds, and in the next window.
REVIEWS_AT = (0, 30, 70)


class Writes:
    """Notes when the simulator carries out each of the App's writes to a repository."""

    def __init__(self):
        self.seen = []

    def exchanged(self, exchange):
        if exchange.by_app and exchange.method != "GET" and exchange.template.startswith("/repos"):
            self.seen.append((time.perf_counter(), exchange.template.rpartition("/")[2]))

    def delivered(self, event, payload):
        pass

    def times(self, kind):
        return [at for at, each in self.seen if each == kind]

    def most_in_a_minute(self):
        times = [at for at, _ in self.seen]
        return max(sum(start <= at < start + 60 for at in times) for start in times)


async def seconds_to_review(repo, branch, writes):
    before, start = len(writes.times("reviews")), time.perf_counter()
    await repo.open_pull(branch)
    [posted] = await eventually(lambda: writes.times("reviews")[before:], "the review")
    return posted - start


async def warm_up(site):
    """Has a review made in another installation, since the first one loads libraries."""
    repo = await site.repo({"calc.py": calc()}, org="another", reviewer=reviewer())
    await repo.push("change", {"calc.py": calc(20)})
    await repo.open_pull("change")
    await site.idle()

    async def has_read_the_log():
        return any("/hook/deliveries" in each["path"] for each in await site.maintainer.requests())

    # The server's first look for missed deliveries would otherwise find the held mentions.
    await eventually(has_read_the_log)


async def main():
    async with benchmark_site(REPOCREW_GITHUB_WRITES_PER_MINUTE="") as site:
        site.script(helper=[say("An answer.")], reviewer=[review(), say("Done.")])
        await warm_up(site)
        busy = await site.repo(helper=agent(kind="chat"))
        quiet = await site.repo({"calc.py": calc()}, reviewer=reviewer())
        for at in REVIEWS_AT:
            await quiet.push(f"change-{at}", {"calc.py": calc(20)})
        async with held_deliveries(site.simulator, "issue_comment") as mentions:
            for number in range(1, MENTIONS + 1):
                await busy.open_issue("A question")
                await busy.comment(number, "/helper why?")
        await site.idle()
        site.simulator.observers[:] = [writes := Writes()]

        await send_at_once(site.simulator.webhook_url, mentions)
        start, waits = time.perf_counter(), []
        for at in REVIEWS_AT:
            await asyncio.sleep(start + at - time.perf_counter())
            waits.append(await seconds_to_review(quiet, f"change-{at}", writes))
            waiting = MENTIONS - len(writes.times("comments"))
            print(f"after {at} s: reviewed in {waits[-1]:.1f} s, with {waiting} mentions waiting")

    most, reactions = writes.most_in_a_minute(), len(writes.times("reactions"))
    print(f"{len(writes.seen)} writes, {reactions} of them reactions; at most {most} in 60 s")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    report("each review within 5 s", max(waits) <= 5)
    report(f"at most {LIMIT} writes in any 60 s", most <= LIMIT)


if __name__ == "__main__":
    asyncio.run(main())
