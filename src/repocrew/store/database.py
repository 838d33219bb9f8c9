"""Runs transactions off the event loop, on SQLite or Postgres."""

import asyncio
import json
import logging
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from tenacity import AsyncRetrying, before_sleep_log, retry_if_exception_type, wait_exponential

from repocrew.store.batches import BatchReader, Work, outcome_of
from repocrew.store.sqlite import BatchWriter, sqlite_engine

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Upsert = sqlite.Insert | postgresql.Insert

# Postgres gets several write threads, since a write can wait for another node's lock.
WRITE_THREADS = 6
# Postgres ends a transaction that idles this long, so a frozen node loses its locks.
IDLE_TRANSACTION_SECONDS = 10
# Postgres reports this code after a fail-over, or when a hosted database is full.
READ_ONLY = "25006"
# The drivers call bad SQL and oversized values "operational", but a retry cannot fix them.
PERMANENT_ERRORS = ("SQLITE_ERROR", "54")


class DatabaseUnavailable(Exception):
    """The database is down, full or locked for too long. A later retry may succeed."""


class ThreadPoolWriter:
    """Runs each piece of work in a transaction of its own."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._pool = ThreadPoolExecutor(WRITE_THREADS, "database-write")

    def submit(self, work: Work) -> Awaitable[Any]:
        return asyncio.wrap_future(self._pool.submit(self._transact, work))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _transact(self, work: Work) -> object:
        with self._engine.begin() as db:
            result, failure = outcome_of(db, work)
            if failure is not None:
                raise failure
            return result


class Database:
    def __init__(self, url: str) -> None:
        parsed = sa.make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.writer: BatchWriter | ThreadPoolWriter
        if self.is_sqlite:
            self.engine = sqlite_engine(parsed, **_OPTIONS)
            self.writer = BatchWriter(self.engine)
            self._reader = BatchReader(self.engine)
        else:
            self.engine = _postgres_engine(parsed)
            self.writer = ThreadPoolWriter(self.engine)
            # With autocommit, a failed read does not abort the later reads of its batch.
            self._reader = BatchReader(self.engine.execution_options(isolation_level="AUTOCOMMIT"))

    async def read(
        self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        result: T = await _translate_outage(
            self._reader.submit(lambda db: query(db, *args, **kwargs))
        )
        return result

    async def write(
        self, change: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        follow_ups: list[Callable[[], None]] = []

        def work(db: sa.Connection) -> T:
            db.info["follow_ups"] = follow_ups
            return change(db, *args, **kwargs)

        result: T = await _translate_outage(self.writer.submit(work))
        for follow_up in follow_ups:
            follow_up()
        return result

    def close(self) -> None:
        self.writer.close()
        self._reader.close()
        self.engine.dispose()


async def _translate_outage(transaction: Awaitable[T]) -> T:
    try:
        return await transaction
    except sqlite3.OperationalError as error:
        # Savepoints and prepared statements bypass SQLAlchemy, so their errors are not wrapped.
        if error.sqlite_errorname.startswith(PERMANENT_ERRORS):
            raise
        raise DatabaseUnavailable(str(error)) from error
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        if not _is_transient(error):
            raise
        raise DatabaseUnavailable(str(getattr(error, "orig", error))) from error


def _is_transient(error: sa.exc.DBAPIError | sa.exc.TimeoutError) -> bool:
    if isinstance(error, sa.exc.TimeoutError) or error.connection_invalidated:
        return True
    code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return not code.startswith(PERMANENT_ERRORS)
    return code == READ_ONLY


async def within(seconds: float, transaction: Awaitable[T]) -> T:
    """Wait at most `seconds` for a transaction. After a timeout it may still commit."""
    try:
        return await asyncio.wait_for(transaction, seconds)
    except TimeoutError:
        raise DatabaseUnavailable(f"no answer within {seconds:g} s") from None


async def when_available(work: Callable[[], Awaitable[T]]) -> T:
    """Retry the work until the database is available."""
    # Every step of a session comes through here, and tenacity costs more than most writes do.
    with suppress(DatabaseUnavailable):
        return await work()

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
    """Run `follow_up` on the event loop after the commit, unless the caller stopped waiting."""
    db.info["follow_ups"].append(follow_up)


def lock_across_nodes(db: sa.Connection, name: str) -> None:
    """Nodes take turns until the transaction ends. SQLite has only one writer anyway."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))


def upsert(db: sa.Connection, table: sa.Table) -> Upsert:
    """Return an insert that supports `on_conflict_do_nothing` and `on_conflict_do_update`."""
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
