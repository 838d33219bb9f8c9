"""Runs transactions off the event loop, on SQLite or Postgres."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

THREADS = 6
# A frozen node must not keep its locks.
IDLE_TRANSACTION_SECONDS = 10
# After a fail-over, or when a hosted database is full.
READ_ONLY = "25006"
# Both drivers file these under "operational": bad SQL, and a value past a built-in limit.
STATEMENT_AT_FAULT = ("SQLITE_ERROR", "54")


class DatabaseUnavailable(Exception):
    """Down, full or locked for too long: worth another try later."""


class Database:
    def __init__(self, url: str) -> None:
        parsed = sa.make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(parsed) if self.is_sqlite else _postgres_engine(parsed)
        self._readers = ThreadPoolExecutor(2 if self.is_sqlite else THREADS, "database-read")
        # SQLite has one writer; queueing here is fairer than its own sleep-and-retry.
        self._writers = ThreadPoolExecutor(1 if self.is_sqlite else THREADS, "database-write")

    async def read(
        self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(self._readers, lambda db: query(db, *args, **kwargs), writes=False)

    async def write(
        self, change: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(self._writers, lambda db: change(db, *args, **kwargs), writes=True)

    def close(self) -> None:
        self._writers.shutdown(wait=False, cancel_futures=True)
        self._readers.shutdown(wait=False, cancel_futures=True)
        self.engine.dispose()

    async def _run(
        self, threads: ThreadPoolExecutor, work: Callable[[sa.Connection], T], *, writes: bool
    ) -> T:
        return await asyncio.wrap_future(threads.submit(self._transact, work, writes))

    def _transact(self, work: Callable[[sa.Connection], T], writes: bool) -> T:
        follow_ups: list[Callable[[], None]] = []
        try:
            with self.engine.begin() as db:
                db.info["follow_ups"] = follow_ups
                if writes and self.is_sqlite:
                    db.exec_driver_sql("BEGIN IMMEDIATE")
                result = work(db)
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            if not _will_pass(error):
                raise
            raise DatabaseUnavailable(str(getattr(error, "orig", error))) from error
        for follow_up in follow_ups:
            follow_up()
        return result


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
    wait = 0.1
    while True:
        try:
            return await work()
        except DatabaseUnavailable as error:
            log.warning("Waiting for the database: %s", error)
        await asyncio.sleep(wait)
        wait = min(2 * wait, 10)


def after_commit(db: sa.Connection, follow_up: Callable[[], None]) -> None:
    db.info["follow_ups"].append(follow_up)


def upsert(db: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def now() -> datetime:
    return datetime.now(UTC)


_OPTIONS: dict[str, Any] = {
    "json_serializer": partial(json.dumps, separators=(",", ":")),
    "hide_parameters": True,
}


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = sa.create_engine(url, connect_args={"timeout": 30}, **_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    # Without these, a connection to a host that has vanished would hold its thread for hours.
    limits = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 15_000}
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=2 * THREADS,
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
