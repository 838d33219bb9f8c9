"""How long lists and the usage page take with 100,000 stored sessions, over HTTP, on SQLite.

One real session and its delivery are copied across 60 repositories, 8 agents and 89 days.
"""

import asyncio
import random
import re
import statistics
import time
from datetime import timedelta

import aiohttp
import sqlalchemy as sa

from benchmarks.rig import benchmark_site, cpu_seconds
from benchmarks.targets import report
from repocrew.store import tables
from repocrew.store.database import now
from tests.support.api import AUTHORIZED, Api
from tests.support.site import ADMIN_TOKEN, agent

SESSIONS, REPOSITORIES, AGENTS, DAYS = 100_000, 60, 8, 89
BATCH = 2000
RUNS = 9
TARGET_MS = 200


def fill(db):
    chance = random.Random(0)
    session, home, delivery = (
        db.execute(table.select().where(condition)).one()._asdict()
        for table, condition in (
            (tables.sessions, sa.true()),
            (tables.repositories, sa.true()),
            (tables.deliveries, tables.deliveries.c.name == "issues"),
        )
    )
    ids = range(10**6, 10**6 + REPOSITORIES)
    named = [{"id": i, "owner": "acme", "full_name": f"acme/service-{i - ids[0]}"} for i in ids]
    db.execute(tables.repositories.insert(), [home | each for each in named])
    began, step = now() - timedelta(days=DAYS), timedelta(days=DAYS) / SESSIONS
    for first in range(2, SESSIONS + 1, BATCH):
        sessions, deliveries, decisions = [], [], []
        for n in range(first, min(first + BATCH, SESSIONS + 1)):
            at, handle = began + n * step, f"agent-{chance.randrange(AGENTS)}"
            place = {"repository_id": chance.choice(ids), "number": n // 100 + 1}
            conclusion = "failure" if chance.random() < 0.02 else "success"
            fields = {"id": n, "agent": handle, "conclusion": conclusion, "created_at": at}
            sessions.append(session | place | fields | {"ended_at": at})
            deliveries.append(delivery | place | {"id": str(n), "received_at": at})
            decisions.append({"delivery_id": str(n), "agent": handle, "session_id": n})
        db.execute(tables.sessions.insert(), sessions)
        db.execute(tables.deliveries.insert(), deliveries)
        db.execute(tables.decisions.insert().values(reason="mention", blocked=False), decisions)
    db.exec_driver_sql(
        "REPLACE INTO usage (day, repository_id, agent, sessions, tokens, cost_cents)"
        " SELECT date(created_at), repository_id, agent, count(*), sum(tokens),"
        " sum(cost_cents) FROM sessions GROUP BY 1, 2, 3"
    )


async def sign_in(http, url):
    async with http.get(f"{url}/sign-in") as page:
        csrf = re.search(r'name="csrf" value="([^"]+)"', await page.text())[1]
    async with http.post(f"{url}/sign-in", data={"csrf": csrf, "token": ADMIN_TOKEN}) as page:
        page.raise_for_status()


async def timed(http, url):
    began = time.perf_counter()
    async with http.get(url, allow_redirects=False) as response:
        await response.read()
        assert response.status == 200, f"{url}: {response.status}"
    return (time.perf_counter() - began) * 1000


async def main():
    jar = aiohttp.CookieJar(unsafe=True)  # The server has an address, and no name.
    async with (
        benchmark_site(delay_ms=0) as site,
        aiohttp.ClientSession(headers=AUTHORIZED, cookie_jar=jar) as http,
    ):
        repo = await site.repo(helper=agent("Read the change, and say what is wrong.\n" * 50))
        await repo.open_issue("A question", "@helper " + "Why does this happen? " * 50)
        await site.idle()
        await site.server.stop()
        await site.db.write(fill)
        await site.server.start()
        await sign_in(http, site.server.url)
        deep = (await Api(site).get("/sessions", conclusion="failure", limit=1000))["next"]
        one = "scope=repo:acme/service-7"
        paths = [
            *(f"/api/v1/sessions?{query}" for query in ("", f"cursor={deep}", "scope=org:acme")),
            *(f"/api/v1/sessions?{query}" for query in ("agent=agent-3", "agent=absent")),
            *(f"/api/v1/sessions?state={state}" for state in ("completed", "running")),
            *(f"/api/v1/sessions?conclusion={each}" for each in ("failure", "timed_out")),
            "/api/v1/sessions?scope=org:acme&state=completed&agent=absent",
            "/api/v1/repos/acme/service-7/sessions",
            "/api/v1/repos/acme/service-7/sessions?agent=absent",
            *(f"/api/v1/deliveries?{q}" for q in ("", "scope=org:acme", one, f"{one}&number=5")),
            "/api/v1/deliveries?number=5",
            *(f"/api/v1/usage?{query}" for query in ("", "days=90", "days=90&scope=org:acme")),
            *("/", f"/?{one}", "/?status=failure", "/deliveries", "/usage", "/usage?days=90"),
        ]
        print(f"{'median':>9} {'slowest':>9} {'mean CPU':>9}  of {RUNS} requests")
        medians = []
        for path in paths:
            before = cpu_seconds(site.server.process)
            times = [await timed(http, site.server.url + path) for _ in range(RUNS)]
            medians.append(statistics.median(times))
            cpu = (cpu_seconds(site.server.process) - before) * 1000 / RUNS
            figures = (f"{each:6.0f} ms" for each in (medians[-1], max(times), cpu))
            print(*figures, "", path.rstrip("?"))
        report(f"every median is under {TARGET_MS} ms", max(medians) < TARGET_MS)


if __name__ == "__main__":
    asyncio.run(main())
