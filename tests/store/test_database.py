import asyncio

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from repocrew.settings import SettingsError
from repocrew.store import deliveries, repositories, sessions, tables, usage, writes
from repocrew.store.database import DatabaseUnavailable, now
from repocrew.store.migrations import LATEST, migrate, revision
from repocrew.store.models import Origin, Posted, Standing
from tests.support.events import definition, event, issue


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


async def test_an_exhausted_iterator_is_an_error_and_no_endless_wait(db):
    for transact in (db.read, db.write):
        with pytest.raises(RuntimeError, match="StopIteration"):
            await asyncio.wait_for(transact(lambda _: next(iter(()))), 30)


async def test_large_numbers_fractions_of_a_cent_and_odd_text_come_back_exactly(db):
    large, cents, odd = 2**40, 1234.000_000_125, "a\0b 🙂"
    happened = event("opened", item=issue(body=odd))
    repository = happened.repository.model_copy(update={"id": large, "installation_id": large + 1})
    happened = happened.model_copy(update={"repository": repository})
    origin = Origin(event=happened, trigger="mention", standing=Standing(person="maintainer"))
    delivery = deliveries.Delivery(id="1", name="", action="", content=happened, received_at=now())
    place = {"repository_id": large, "number": happened.number}

    def store(connection):
        migrate(connection)
        repositories.remember(connection, repository)
        repositories.update_item(connection, **place, bot_streak=2)
        deliveries.add(connection, delivery)
        first = sessions.add(connection, definition(), origin, 8)
        sessions.update(connection, first, id=large, state="running")
        writes.add_intent(
            connection, writes.Write(key="k", session_id=large, kind="check", **place)
        )
        writes.confirm(connection, "k", Posted(id=large))
        for cost in (cents, None, cents):
            sessions.charge(connection, [large], large, cost)
            usage.add(connection, large, "helper", usage.Spent(1, large, cost or 0))
        return sessions.claim(connection, large, 0)

    session = await db.write(store)

    assert (session.origin, session.repository, session.cost_known) == (origin, repository, False)
    assert await db.read(sessions.on_item, *place.values()) == [session]
    assert await db.read(sessions.spending, large) == (1, 3 * large, 2 * cents)
    assert await db.read(sessions.leases, [large]) == {large: 1}
    assert await db.read(usage.today, f"repo:{large}") == usage.Spent(3, 3 * large, 2 * cents)
    assert await db.read(repositories.bot_streak, *place.values()) == 2
    assert await db.read(deliveries.get, "1") == delivery
    assert await db.read(writes.keys_of, large, "check") == {"k"}
    assert (await db.read(writes.find, "k")).result.id == large


def in_one_batch(db, *queries):
    reads = (db.read(sa.Connection.scalar, sa.text(query)) for query in queries)
    return asyncio.gather(*reads, return_exceptions=True)


async def test_a_read_that_fails_spoils_no_other_of_its_batch(db):
    queries = ("SELECT 1", "SELECT * FROM nowhere", "SELECT 3")
    first, failed, last = await in_one_batch(db, *queries)

    assert (first, last) == (1, 3)
    assert isinstance(failed, sa.exc.DBAPIError)


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
async def test_a_connection_lost_in_a_batch_of_reads_is_an_outage_for_each(db):
    queries = ("SELECT pg_terminate_backend(pg_backend_pid())", "SELECT 2")
    outcomes = await in_one_batch(db, *queries)

    assert [type(each) for each in outcomes] == [DatabaseUnavailable] * 2
    assert await in_one_batch(db, "SELECT 3") == [3]
