"""Runs transactions off the event loop, on SQLite or Postgres."""

import asyncio
import json
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from tenacity import AsyncRetrying, before_sleep_log, retry_if_exception_type, wait_exponential

from repocrew.store.batches import BatchReader, Work, tried
from repocrew.store.sqlite import BatchWriter, sqlite_engine

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Upsert = sqlite.Insert | postgresql.Insert

# On Postgres, where a write can wait for another node's lock.
WRITE_THREADS = 6
# A frozen node must not keep its locks.
IDLE_TRANSACTION_SECONDS = 10
# After a fail-over, or when a hosted database is full.
READ_ONLY = "25006"
# Both drivers file these under "operational": bad SQL, and a value past a built-in limit.
STATEMENT_AT_FAULT = ("SQLITE_ERROR", "54")


class DatabaseUnavailable(Exception):
    """Down, full or locked for too long: worth another try later."""


class Threads:
    """Runs each piece of work in a transaction of its own."""

    def __init__(self, engine: sa.Engine, count: int, name: str) -> None:
        self._engine = engine
        self._pool = ThreadPoolExecutor(count, name)

    def submit(self, work: Work) -> Awaitable[Any]:
        return asyncio.wrap_future(self._pool.submit(self._transact, work))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _transact(self, work: Work) -> object:
        with self._engine.begin() as db:
            result, failure = tried(db, work)
            if failure is not None:
                raise failure
            return result


class Database:
    def __init__(self, url: str) -> None:
        parsed = sa.make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.writer: BatchWriter | Threads
        if self.is_sqlite:
            self.engine = sqlite_engine(parsed, **_OPTIONS)
            self.writer = BatchWriter(self.engine)
            self._reader = BatchReader(self.engine)
        else:
            self.engine = _postgres_engine(parsed)
            self.writer = Threads(self.engine, WRITE_THREADS, "database-write")
            # Outside a transaction, a read that fails does not spoil those after it.
            self._reader = BatchReader(self.engine.execution_options(isolation_level="AUTOCOMMIT"))

    async def read(
        self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        result: T = await _outcome(self._reader.submit(lambda db: query(db, *args, **kwargs)))
        return result

    async def write(
        self, change: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        follow_ups: list[Callable[[], None]] = []

        def work(db: sa.Connection) -> T:
            db.info["follow_ups"] = follow_ups
            return change(db, *args, **kwargs)

        result: T = await _outcome(self.writer.submit(work))
        for follow_up in follow_ups:
            follow_up()
        return result

    def close(self) -> None:
        self.writer.close()
        self._reader.close()
        self.engine.dispose()


async def _outcome(transaction: Awaitable[T]) -> T:
    try:
        return await transaction
    except sqlite3.OperationalError as error:
        # From savepoints and prepared statements, which go past SQLAlchemy.
        if error.sqlite_errorname.startswith(STATEMENT_AT_FAULT):
            raise
        raise DatabaseUnavailable(str(error)) from error
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        if not _will_pass(error):
            raise
        raise DatabaseUnavailable(str(getattr(error, "orig", error))) from error


def _will_pass(error: sa.exc.DBAPIError | sa.exc.TimeoutError) -> bool:
    if isinstance(error, sa.exc.TimeoutError) or error.connection_invalidated:
        return True
    code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return not code.startswith(STATEMENT_AT_FAULT)
    return code == READ_ONLY


async def within(seconds: float, transaction: Awaitable[T]) -> T:
    """Stops waiting after so long. The transaction may go through all the same."""
    try:
        return await asyncio.wait_for(transaction, seconds)
    except TimeoutError:
        raise DatabaseUnavailable(f"no answer within {seconds:g} s") from None


async def when_available(work: Callable[[], Awaitable[T]]) -> T:
    """Repeats the work for as long as the database is away."""

    # tenacity awaits only coroutine functions, and `work` may be a lambda.
    async def transaction() -> T:
        return await work()

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(DatabaseUnavailable),
        wait=wait_exponential(multiplier=0.1, max=10),
        before_sleep=before_sleep_log(log, logging.WARNING),
    )
    return await retrying(transaction)


def after_commit(db: sa.Connection, follow_up: Callable[[], None]) -> None:
    """It runs on the event loop, unless the writer has stopped waiting."""
    db.info["follow_ups"].append(follow_up)


def upsert(db: sa.Connection, table: sa.Table) -> Upsert:
    """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def now() -> datetime:
    return datetime.now(UTC)


_OPTIONS: dict[str, Any] = {
    "json_serializer": json.JSONEncoder(separators=(",", ":")).encode,
    "hide_parameters": True,
}


def _postgres_engine(url: sa.URL) -> sa.Engine:
    # Without these, a connection to a host that has vanished would hold its thread for hours.
    limits = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 15_000}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=WRITE_THREADS + 2,
        pool_pre_ping=True,
        connect_args=limits,
        **_OPTIONS,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        limit = f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s'"
        connection.execute(limit)
        connection.commit()

    return engine
