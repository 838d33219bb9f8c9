"""A prepared statement gives what SQLAlchemy would, on either database."""

import sqlite3
from datetime import datetime, timedelta, timezone

import pytest
import sqlalchemy as sa

from repocrew.store.columns import SafeText, UtcDateTime
from repocrew.store.prepared import Prepared, param

things = sa.Table(
    "things",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("name", SafeText, default="unnamed"),
    sa.Column("ready", sa.Boolean, default=False),
    sa.Column("at", UtcDateTime),
    sa.Column("details", sa.JSON(none_as_null=True)),
    sa.Column("content", sa.LargeBinary),
)
ONE = things.c.id == param("thing")
ADD, GET = Prepared(things.insert()), Prepared(things.select().where(ONE))
ROWS = [
    {},
    {"name": "'); DROP TABLE things; -- ? :id \0 \ud83d", "ready": True},
    {"at": datetime(2026, 1, 1, 0, 30, 0, 7, timezone(timedelta(hours=2))), "content": b"\0\xff"},
    {"details": {"list": [1, None, "é"]}, "name": None},
    {"details": None, "at": None},
]


@pytest.fixture(autouse=True)
async def table(db):
    await db.write(things.create)


async def test_values_are_written_and_read_as_sqlalchemy_does(db):
    def both_ways(connection, number, values):
        ADD.run(connection, id=number, **values)
        connection.execute(things.insert(), {"id": -number, **values})
        as_stored = sa.text("SELECT * FROM things WHERE id IN (:id, -:id)")
        ours, theirs = connection.execute(as_stored, {"id": number})
        assert ours[1:] == theirs[1:]
        expected = connection.execute(things.select().where(ONE), {"thing": number}).one()
        assert repr(GET.one(connection, thing=number)._asdict()) == repr(expected._asdict())

    for number, values in enumerate(ROWS, 1):
        await db.write(both_ways, number, values)


async def test_an_update_sets_only_the_columns_that_it_is_given(db):
    change = Prepared(things.update().where(ONE, things.c.name != "fixed"))
    await db.write(ADD.run, id=1)

    assert await db.write(change.run, thing=1, ready=True) == 1
    assert await db.write(change.run, thing=1, name="fixed") == 1
    assert await db.write(change.run, thing=1, ready=False) == 0

    assert (await db.read(GET.one, thing=1))[:3] == (1, "fixed", True)
    assert await db.read(GET.first, thing=2) is None


async def test_a_mistake_is_raised_and_is_no_outage(db):
    with pytest.raises(sa.exc.SQLAlchemyError, match="thing"):
        await db.read(GET.first)
    await db.write(things.drop)
    with pytest.raises((sqlite3.OperationalError, sa.exc.ProgrammingError), match="things"):
        await db.read(GET.first, thing=1)
