"""Transactions that share a commit on SQLite still behave as if each had its own."""

import asyncio
import threading

import pytest
import sqlalchemy as sa

from repocrew.store.batches import cached_per_batch
from repocrew.store.database import Database, DatabaseUnavailable, after_commit


def insert(db, value, size=0):
    db.execute(sa.text("INSERT INTO t VALUES (:v, zeroblob(:size))"), {"v": value, "size": size})
    return value


def stored(db):
    return sorted(db.scalars(sa.text("SELECT value FROM t")))


@pytest.fixture
async def db(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.sqlite")
    await database.write(lambda db: db.exec_driver_sql("CREATE TABLE t (value UNIQUE, filler)"))
    yield database
    database.close()


async def in_one_batch(db, *changes, cancel=()):
    """Queues the changes while the writer is busy."""
    busy, release = threading.Event(), threading.Event()
    blocker = asyncio.create_task(db.write(lambda _: busy.set() or release.wait()))
    await asyncio.to_thread(busy.wait)
    writes = [asyncio.create_task(db.write(change)) for change in changes]
    await asyncio.sleep(0)
    for index in cancel:
        writes[index].cancel()
        await asyncio.wait([writes[index]])
    release.set()
    await blocker
    return await asyncio.gather(*writes, return_exceptions=True)


async def test_one_that_fails_is_undone_whole_and_alone(db):
    followed = []

    def change(*values):
        def run(connection):
            after_commit(connection, lambda: followed.append(values[0]))
            return [insert(connection, value) for value in values]

        return run

    first, failed, last = await in_one_batch(db, change(1), change(2, 1), change(3))

    assert (first, type(failed), last) == ([1], sa.exc.IntegrityError, [3])
    assert await db.read(stored) == followed == [1, 3]


async def test_an_exhausted_iterator_leaves_no_caller_without_an_answer(db):
    failed, last = await in_one_batch(db, lambda _: next(iter(())), lambda c: insert(c, 1))

    assert (type(failed), last) == (RuntimeError, 1)


async def test_one_that_is_given_up_before_its_turn_is_not_run(db):
    await in_one_batch(db, lambda c: insert(c, 1), lambda c: insert(c, 2), cancel=[0])

    assert await db.read(stored) == [2]


async def test_on_a_full_disk_each_answer_tells_the_truth(db):
    def overflow(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 20")
        insert(connection, 2, size=1_000_000)

    outcomes = await in_one_batch(db, lambda c: insert(c, 1), overflow, lambda c: insert(c, 3))

    assert isinstance(outcomes[1], DatabaseUnavailable)
    assert all(isinstance(each, int | DatabaseUnavailable) for each in outcomes)
    assert await db.read(stored) == [each for each in outcomes if isinstance(each, int)]


async def test_a_failure_of_the_driver_itself_is_an_outage_too(db):
    def overflow(connection):
        driver = connection.connection.driver_connection
        driver.execute("PRAGMA max_page_count = 20")
        driver.execute("INSERT INTO t VALUES (1, zeroblob(1000000))")

    with pytest.raises(DatabaseUnavailable, match="full"):
        await db.write(overflow)


async def test_the_unsynced_engine_frees_the_write_lock_and_closing_leaves_one_file(db, tmp_path):
    def fail_unsynced():
        with (
            db.writer.unsynced_engine.begin() as outer,
            db.writer.unsynced_engine.connect() as inner,
        ):
            insert(outer, 1)
            assert stored(inner) == []
            insert(outer, 1)

    with pytest.raises(sa.exc.IntegrityError):
        await asyncio.to_thread(fail_unsynced)
    await db.write(insert, 2)

    assert await db.read(stored) == [2]
    db.close()
    assert [path.name for path in tmp_path.iterdir()] == ["test.sqlite"]


async def test_reads_share_an_answer_only_within_their_batch(db):
    asked = []

    @cached_per_batch
    def above(connection, least):
        asked.append(least)
        return [value for value in stored(connection) if value > least]

    def insert_between_reads(connection):
        return above(connection, 0), insert(connection, 2), above(connection, 0)

    await db.write(insert, 1)
    assert await asyncio.gather(*(db.read(above, least) for least in (0, 1, 0))) == [[1], [], [1]]
    assert asked == [0, 1]

    assert await db.write(insert_between_reads) == ([1], 2, [1, 2])
    assert await db.read(above, 0) == [1, 2]
