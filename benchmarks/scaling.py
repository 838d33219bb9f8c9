"""What ten times the diff, the transcript and the stored sessions cost, in the server's CPU.

Each size has a server of its own, and the two take turns, since a machine's speed drifts.
"""

import asyncio
import itertools
import re
from collections import Counter
from functools import partial

import sqlalchemy as sa

from benchmarks.rig import benchmark_site, cpu_seconds
from benchmarks.targets import report
from repocrew.simulator.model import call, http_error, say
from repocrew.store import tables
from tests.support.site import agent

ROUNDS = 10
SESSIONS, EVENTS = 5, 100
SMALL_WINDOW = 10_000
LIMITS = ("MAX_TURNS", "TOKEN_BUDGET_PER_SESSION", "MAX_SESSIONS_PER_DAY", "TOKENS_PER_DAY")
NO_LIMITS = {f"REPOCREW_{name}": "0" for name in LIMITS}


async def cost_of_each(site, start, count):
    await site.idle()
    before = cpu_seconds(site.server.process)
    for number in range(count):
        await start(number)
    await site.idle()
    cost = 1000 * (cpu_seconds(site.server.process) - before) / count
    newest = sa.select(tables.sessions.c.conclusion).order_by(tables.sessions.c.id.desc())
    ended = await site.db.read(lambda db: db.execute(newest.limit(count)).all())
    assert [each.conclusion for each in ended] == ["success"] * count
    return cost


async def reviews(site, lines):
    site.script(call("submit_review", body="Nothing found."))
    while True:
        repo = await site.repo(reviewer=agent(kind="review", triggers="{pull_request: [opened]}"))
        for run in range(SESSIONS):
            text = "".join(f"value_{repo.id}_{run}_{n} = compute({n})\n" for n in range(100))
            await repo.push(f"run-{run}", {f"src/file{n}.py": text for n in range(lines // 100)})
        yield await cost_of_each(site, lambda run, at=repo: at.open_pull(f"run-{run}"), SESSIONS)


async def conversations(site, turns, window=None):
    taken, numbers = Counter(), itertools.count()

    def reply(request):
        if window and request.size > 4 * window:
            return http_error(400, f"This model's maximum context length is {window} tokens.")
        title = re.search(r"Question \d+", request.prompt)[0]
        taken[title] += 1
        return call("get_issue") if taken[title] < turns else say("Done.")

    def ask(_):
        return repo.open_issue(f"Question {next(numbers)}", "@helper " + "why is that so? " * 60)

    site.script(reply)
    repo = await site.repo(helper=agent(kind="chat"))
    while True:
        cost = await cost_of_each(site, ask, SESSIONS)
        assert set(taken.values()) == {turns}
        site.model.requests.clear()
        yield cost


async def mentions(site, stored):
    site.script(say("Done."))
    repo = await site.repo(helper=agent(kind="chat"))
    await repo.open_issue("The first", "@helper why?")
    await site.idle()
    await site.db.write(store_copies, stored)
    while True:
        yield await cost_of_each(site, lambda _: repo.open_issue("Why", "@helper why?"), EVENTS)


def store_copies(db, total):
    """Copies the only session onto other items."""
    row = dict(db.execute(sa.select(tables.sessions)).one()._mapping)
    del row["id"]
    db.execute(tables.sessions.insert(), [row | {"number": 1_000_000 + n} for n in range(1, total)])


async def compare(what, costs, size, most):
    async with (
        benchmark_site(delay_ms=0, **NO_LIMITS) as one,
        benchmark_site(delay_ms=0, **NO_LIMITS) as other,
    ):
        sizes = costs(one, size), costs(other, 10 * size)
        _warm_up, *rounds = [[await anext(each) for each in sizes] for _ in range(1 + ROUNDS)]
    small, large = (sum(each) / ROUNDS for each in zip(*rounds, strict=True))
    ratios = [of_large / of_small for of_small, of_large in rounds]
    print(f"{what.format(size)}, and ten times that: {small:.0f} and {large:.0f} ms")
    spread = f"{large / small:.2f}; single rounds {min(ratios):.1f} to {max(ratios):.1f}"
    report(f"at most {most} times the cost ({spread})", large / small <= most)


if __name__ == "__main__":
    asyncio.run(compare("A review of {:,} lines", reviews, 2_500, 10))
    asyncio.run(compare("A session of {} turns", conversations, 20, 10))
    compacted = partial(conversations, window=SMALL_WINDOW)
    asyncio.run(compare("A session of {} turns in a small window", compacted, 20, 10))
    asyncio.run(compare("A mention with {:,} stored sessions", mentions, 10_000, 1.2))
