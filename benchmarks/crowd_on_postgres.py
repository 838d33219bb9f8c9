"""The running sessions of `crowd`, on one node with a Postgres that shares its cores."""

import asyncio

from benchmarks.crowd import RUNNING, running
from tests.support.postgres import running_postgres


async def main():
    async with running_postgres() as postgres:
        for count in RUNNING:
            url = await postgres.new_database()
            await running(count, DATABASE_URL=url, REPOCREW_SECRET_KEY="only-for-the-benchmark")


if __name__ == "__main__":
    asyncio.run(main())
