"""Getting the most out of SQLite's single writer."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import sqlalchemy as sa

Work = Callable[[sa.Connection], Any]

MAX_BATCH = 100


def sqlite_engine(url: sa.URL, synchronous: str = "FULL", **options: Any) -> sa.Engine:
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = sa.create_engine(url, connect_args={"timeout": 30}, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", f"synchronous={synchronous}"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


class BatchWriter:
    """Commits the transactions that are waiting together, so that they share one sync to disk.

    Each still succeeds or fails alone, and none is answered before the sync.
    """

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._thread = ThreadPoolExecutor(1, "database-write")
        self._waiting: deque[tuple[Work, Future[Any]]] = deque()
        # SQLite's own lock makes a writer sleep and try again, so a busy one starves the others.
        self._turn = threading.RLock()
        self.neighbour = self._neighbour()

    def submit(self, work: Work) -> Future[Any]:
        future: Future[Any] = Future()
        self._waiting.append((work, future))
        self._thread.submit(self._write_batch)
        return future

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        # Only when its last connection closes does SQLite move the log into the database's file.
        self.neighbour.dispose()

    def _neighbour(self) -> sa.Engine:
        """An engine that takes turns with this writer, for writes that are safe to lose.

        They are not synced by themselves, but with the next batch.
        """
        engine = sqlite_engine(self._engine.url, "NORMAL", max_overflow=-1)
        sa.event.listen(engine, "checkout", lambda *_: self._turn.acquire())
        sa.event.listen(engine, "checkin", lambda *_: self._turn.release())
        return engine

    def _write_batch(self) -> None:
        if not self._waiting:
            return
        with self._turn:
            taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
            batch = {
                future: work for work, future in taken if future.set_running_or_notify_cancel()
            }
            try:
                with self._engine.begin() as db:
                    db.exec_driver_sql("BEGIN IMMEDIATE")
                    outcomes = [_alone(db, work) for work in batch.values()]
            except Exception as error:  # noqa: BLE001 - each caller gets it
                outcomes = [(None, error)] * len(batch)
        for future, (result, failure) in zip(batch, outcomes, strict=True):
            if failure is None:
                future.set_result(result)
            else:
                future.set_exception(failure)


def _alone(db: sa.Connection, work: Work) -> tuple[Any, Exception | None]:
    # SQLAlchemy's own savepoints cost more than most of the work does.
    driver: Any = db.connection.driver_connection
    driver.execute("SAVEPOINT alone")
    try:
        outcome: tuple[Any, Exception | None] = work(db), None
    except Exception as error:
        if not driver.in_transaction:  # A full disk can undo the whole batch.
            raise
        driver.execute("ROLLBACK TO alone")
        outcome = None, error
    driver.execute("RELEASE alone")
    return outcome
