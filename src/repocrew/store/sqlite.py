"""Batches writes, because SQLite allows only one writer at a time."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from repocrew.store.batches import BatchQueue, Outcome, Work, outcome_of


def sqlite_engine(url: sa.URL, synchronous: str = "FULL", **options: Any) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = sa.create_engine(url, connect_args={"timeout": 30}, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", f"synchronous={synchronous}"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


class BatchWriter(BatchQueue):
    """Commits the transactions that are waiting together, so that they share one sync to disk.

    Each still succeeds or fails alone, and none is answered before the sync.
    """

    def __init__(self, engine: sa.Engine) -> None:
        super().__init__(self._write_batch, "database-write")
        self._engine = engine
        # SQLite's own lock makes writers sleep and retry, so a busy one would starve the others.
        self._write_lock = threading.RLock()
        self.unsynced_engine = self._open_unsynced()

    def close(self) -> None:
        super().close()
        # SQLite moves its log into the database file only when the last connection closes.
        self.unsynced_engine.dispose()

    def _open_unsynced(self) -> sa.Engine:
        """An engine that takes turns with this writer, for writes that are safe to lose.

        Its writes reach the disk with the next batch.
        """
        engine = sqlite_engine(self._engine.url, "NORMAL", max_overflow=-1)
        sa.event.listen(engine, "checkout", lambda *_: self._write_lock.acquire())
        sa.event.listen(engine, "checkin", lambda *_: self._write_lock.release())
        return engine

    def _write_batch(self, batch: Sequence[Work]) -> list[Outcome]:
        with self._write_lock, self._engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            return [_in_savepoint(db, work) for work in batch]


def _in_savepoint(db: sa.Connection, work: Work) -> Outcome:
    # Use the driver directly, since SQLAlchemy's savepoints cost more than most writes do.
    driver: Any = db.connection.driver_connection
    driver.execute("SAVEPOINT alone")
    result, failure = outcome_of(db, work)
    if failure is not None:
        if not driver.in_transaction:  # A full disk can roll back the whole batch.
            raise failure
        driver.execute("ROLLBACK TO alone")
    driver.execute("RELEASE alone")
    return result, failure
