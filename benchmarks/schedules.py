"""An idle server with 1,000 scheduled repositories."""

import asyncio
import time
from datetime import UTC, datetime
from unittest.mock import patch

import sqlalchemy as sa

from benchmarks.rig import benchmark_site, cpu_seconds
from benchmarks.targets import report
from repocrew.engine.queues import UNFINISHED
from repocrew.store import tables
from tests.support.api import Api

REPOSITORIES = 1000
# A whole minute holds one tick of the clock.
IDLE_SECONDS = 60


async def main():
    async with benchmark_site(delay_ms=0) as site:
        # The server hears nothing of these, and finds them when the agent is stored.
        with patch.object(type(site.simulator.hub.webhooks), "send"):
            for number in range(REPOSITORIES):
                await site.maintainer.create_repo(f"service-{number}", org="acme")
        far_month = (datetime.now(UTC).month + 5) % 12 + 1
        triggers = {"schedule": f"H H 1 {far_month} *", "timezone": "Europe/Berlin"}
        start = time.perf_counter()
        await Api(site).store("agent", "org:acme", handle="report", triggers=triggers)
        while await site.queues.workflows(status=UNFINISHED):
            await asyncio.sleep(1)
        count = sa.select(sa.func.count()).select_from(tables.schedules)
        assert await site.db.read(lambda db: db.scalar(count)) == REPOSITORIES
        print(f"Reading {REPOSITORIES} repositories took {time.perf_counter() - start:.1f} s")

        known, cpu = len(await site.maintainer.requests()), cpu_seconds(site.server.process)
        await asyncio.sleep(IDLE_SECONDS)
        percent = 100 * (cpu_seconds(site.server.process) - cpu) / IDLE_SECONDS
        requests = (await site.maintainer.requests())[known:]
    # The server reads its delivery log whether or not anything is scheduled.
    added = [each for each in requests if "/app/hook/deliveries" not in each["path"]]
    report(f"idle under 2% of a core ({percent:.2f}%)", percent < 2)
    report(f"no GitHub request between runs ({len(added)})", not added)


if __name__ == "__main__":
    asyncio.run(main())
