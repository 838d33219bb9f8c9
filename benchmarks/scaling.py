"""What ten times the diff, the transcript and the stored sessions cost, in the server's CPU."""

import asyncio

import sqlalchemy as sa

from benchmarks.rig import benchmark_site, cpu_seconds, report
from repocrew.simulator.model import call, say
from repocrew.store import tables
from tests.support.site import agent

REPEATS = 5
EVENTS = 100


async def cpu_of(site, work):
    await site.idle()
    before = cpu_seconds(site.server.process)
    await work()
    await site.idle()
    return 1000 * (cpu_seconds(site.server.process) - before)


async def diff(site, files):
    site.script(call("submit_review", body="Nothing found."))
    repo = await site.repo(reviewer=agent(kind="review", triggers="{pull_request: [opened]}"))
    for run in range(REPEATS):
        text = "".join(f"value_{run}_{line} = compute({line})\n" for line in range(100))
        await repo.push(f"run-{run}", {f"src/file{n}.py": text for n in range(files)})

    async def review():
        for run in range(REPEATS):
            await repo.open_pull(f"run-{run}")

    return await cpu_of(site, review) / REPEATS


async def transcript(site, turns):
    site.script(*[call("get_issue")] * (turns - 1), say("Done."))
    repo = await site.repo(helper=agent(kind="chat"))

    async def converse():
        for _ in range(REPEATS):
            await repo.open_issue("A question", "@helper " + "why is that so? " * 60)

    return await cpu_of(site, converse) / REPEATS


def store_copies(db, repository_id, total):
    """Copies the repository's first session onto other items, until it has so many."""
    here = tables.sessions.select().where(tables.sessions.c.repository_id == repository_id)
    stored = db.scalar(sa.select(sa.func.count()).select_from(here.subquery()))
    row = dict(db.execute(here.limit(1)).one()._mapping)
    del row["id"]
    copies = [row | {"number": 1_000_000 + number} for number in range(stored, total)]
    db.execute(tables.sessions.insert(), copies)


async def routing(site, repo, stored):
    await site.db.write(store_copies, repo.id, stored)

    async def ask():
        for _ in range(EVENTS):
            await repo.open_issue("A question", "@helper why?")

    return await cpu_of(site, ask) / EVENTS


async def main():
    unlimited = ("MAX_TURNS", "TOKEN_BUDGET_PER_SESSION", "MAX_SESSIONS_PER_DAY", "TOKENS_PER_DAY")
    async with benchmark_site(delay_ms=0, **{f"REPOCREW_{n}": "0" for n in unlimited}) as site:
        await diff(site, 1)
        diffs = await diff(site, 25), await diff(site, 250)
        transcripts = await transcript(site, 20), await transcript(site, 200)
        site.script(say("Done."))
        repo = await site.repo(helper=agent(kind="chat"))
        await repo.open_issue("The first", "@helper why?")
        await site.idle()
        await routing(site, repo, 1_000)
        events = await routing(site, repo, 10_000), await routing(site, repo, 100_000)
    for what, (small, large), most in (
        ("a review of 2,500 and of 25,000 lines", diffs, 10),
        ("a session of 20 and of 200 turns", transcripts, 10),
        ("a mention, with 10,000 and with 100,000 stored sessions", events, 1.2),
    ):
        figures = f"{small:.0f} and {large:.0f} ms, {large / small:.1f} times"
        report(f"{what}: {figures}, of at most {most}", large / small <= most)


if __name__ == "__main__":
    asyncio.run(main())
