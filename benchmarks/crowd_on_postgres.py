"""The running sessions of `crowd`, on one node with a Postgres that shares its cores."""

import asyncio

from benchmarks.crowd import one_run, running
from tests.support.postgres import running_postgres


async def main():
    async with running_postgres() as postgres:

        async def on_a_new_database(count):
            url = await postgres.new_database()
            return await one_run(count, DATABASE_URL=url, REPOCREW_SECRET_KEY="for-the-benchmark")

        await running(on_a_new_database)


if __name__ == "__main__":
    asyncio.run(main())
