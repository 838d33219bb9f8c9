import asyncio
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from repocrew.settings import SettingsError
from repocrew.store import tables
from repocrew.store.database import Database, DatabaseUnavailable
from repocrew.store.migrations import LATEST, migrate, revision
from tests.support.postgres import running_postgres


@pytest.fixture(params=["sqlite", "postgres"])
async def db(request, tmp_path):
    if request.param == "sqlite":
        with closing(Database(f"sqlite:///{tmp_path}/db.sqlite")) as db:
            yield db
    else:
        async with running_postgres() as postgres:
            with closing(Database(await postgres.new_database())) as db:
                yield db


async def test_migrations_give_todays_tables_and_a_newer_schema_is_refused(db):
    await asyncio.gather(db.write(migrate), db.write(migrate))

    assert await db.read(revision) == LATEST
    differences = await db.read(
        lambda connection: compare_metadata(MigrationContext.configure(connection), tables.metadata)
    )
    assert differences == []

    newer = sa.text("UPDATE alembic_version SET version_num = '9999'")
    await db.write(lambda connection: connection.execute(newer))
    with pytest.raises(SettingsError, match="schema 9999, from a newer repocrew"):
        await db.write(migrate)


async def test_only_an_outage_is_worth_another_try(db):
    with pytest.raises(sa.exc.DBAPIError):
        await db.read(lambda connection: connection.exec_driver_sql("SELECT * FROM nowhere"))

    def write_to_a_replica(connection):
        read_only = "PRAGMA query_only = ON" if db.is_sqlite else "SET TRANSACTION READ ONLY"
        connection.exec_driver_sql(read_only)
        connection.exec_driver_sql("CREATE TABLE notes (text TEXT)")

    with pytest.raises(DatabaseUnavailable):
        await db.write(write_to_a_replica)
