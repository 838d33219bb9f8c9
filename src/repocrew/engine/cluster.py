"""Tracks which nodes are alive: by heartbeat on Postgres, by a lock on SQLite."""

import fcntl
import math
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from repocrew.settings import Settings, SettingsError
from repocrew.store import nodes
from repocrew.store.database import Database, DatabaseUnavailable, within

LEAVE_SECONDS = 2


class Membership:
    """This node's membership among the nodes that share a database."""

    def __init__(self, db: Database, timeout: float) -> None:
        self.node_id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        self.interval = min(1, timeout / 5)
        # The nodes that were alive at the last heartbeat.
        self.members = {self.node_id}
        self._db = db
        self._timeout = timeout
        self._last_beat = self._steady_since = -math.inf

    async def beat(self) -> None:
        # After an outage every node looks silent. Each gets a whole time-out to beat again.
        now = time.monotonic()
        is_steady = self._is_beating_on_time() and now - self._steady_since >= self._timeout
        self.members = await self._db.write(self._beat, is_steady)
        if not self._is_beating_on_time():
            self._steady_since = time.monotonic()
        self._last_beat = time.monotonic()

    async def alive(self) -> set[str]:
        return {self.node_id, *await self._db.read(nodes.ids)}

    def _is_beating_on_time(self) -> bool:
        return time.monotonic() - self._last_beat < self._timeout / 2

    def _beat(self, db: sa.Connection, is_steady: bool) -> set[str]:
        nodes.record_heartbeat(db, self.node_id)
        # That statement may itself have waited through an outage.
        if is_steady and self._is_beating_on_time():
            nodes.remove_stale(db, self._timeout)
        return nodes.ids(db)


@asynccontextmanager
async def joined(settings: Settings) -> AsyncIterator[Membership]:
    # With threads of its own, a heartbeat never queues behind the node's work.
    with closing(Database(settings.database)) as db:
        membership = Membership(db, settings.node_timeout_seconds)
        if db.is_sqlite:
            with _exclusive_lock(Path(db.engine.url.database or "")):
                yield membership
            return
        await membership.beat()
        try:
            yield membership
        finally:
            # If this fails, the others take over after the time-out instead of at once.
            with suppress(DatabaseUnavailable):
                await within(LEAVE_SECONDS, db.write(nodes.remove, membership.node_id))


@contextmanager
def _exclusive_lock(database: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    with Path(f"{database.resolve()}.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(
                f"Another repocrew server is using {database}. SQLite serves one; "
                "for several, set DATABASE_URL to a Postgres database."
            ) from None
        yield
