"""Puts work on DBOS's queues, inside our own transactions."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import sqlalchemy as sa
from aiolimiter import AsyncLimiter
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, error

from repocrew.store.database import Database, after_commit
from repocrew.store.deliveries import Delivery

# Stored workflows carry these names, so none may ever change.
APPLICATION = "repocrew"
VERSION = "1"
DELIVERIES, DISPATCH = "deliveries", "dispatch_delivery"
SESSIONS, RUN_SESSION = "sessions", "run_session"

POLLS_AT_ONCE, POLLS_PER_SECOND = 8, 8


def delivery_workflow(delivery_id: str, occasion: str = "") -> str:
    return f"delivery-{delivery_id}{occasion and '/'}{occasion}"


def session_workflow(session_id: int, round_: int) -> str:
    return f"session-{session_id}-{round_}"


def workflow_table(db: sa.Connection) -> sa.TableClause:
    columns = (
        *("workflow_uuid", "status", "executor_id", "owner_xid"),
        *("created_at", "started_at_epoch_ms", "completed_at"),
    )
    schema = None if db.dialect.name == "sqlite" else "dbos"
    return sa.table("workflow_status", *map(sa.column, columns), schema=schema)


class _Bell:
    """Spares a queue the wait for its next poll. A poll is dear, so in a burst rings are merged."""

    def __init__(self, queue: str) -> None:
        self._queue = queue
        self._limit = AsyncLimiter(POLLS_AT_ONCE, POLLS_AT_ONCE / POLLS_PER_SECOND)
        self._ringing: asyncio.Task[None] | None = None

    def ring(self) -> None:
        self._ringing = self._ringing or asyncio.create_task(self._wake())

    async def _wake(self) -> None:
        await self._limit.acquire()
        self._ringing = None
        # While the node starts or stops, there is no poll to hasten.
        with suppress(error.DBOSException):
            DBOS.wake_queue(self._queue)


class Queues:
    """The `Scheduler` of sessions."""

    def __init__(self, db: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )
        self._last_stamp = 0
        self._bells = {queue: _Bell(queue) for queue in (DELIVERIES, SESSIONS)}

    def wake(self, queue: str) -> None:
        self._bells[queue].ring()

    def register(self) -> None:
        self._client.register_queue(DELIVERIES, partition_concurrency=1)
        self._client.register_queue(SESSIONS)

    def dispatch(self, db: sa.Connection, delivery: Delivery, occasion: str = "") -> None:
        options: EnqueueOptions = {
            "queue_name": DELIVERIES,
            "workflow_name": DISPATCH,
            "workflow_id": delivery_workflow(delivery.id, occasion),
            "queue_partition_key": delivery.lane,
        }
        self._enqueue(db, options, delivery.id)
        if db.dialect.name == "sqlite":
            self._keep_in_order(db, options["workflow_id"])

    def run_session(self, db: sa.Connection, session_id: int, round_: int) -> None:
        options: EnqueueOptions = {
            "queue_name": SESSIONS,
            "workflow_name": RUN_SESSION,
            "workflow_id": session_workflow(session_id, round_),
        }
        self._enqueue(db, options, session_id, round_)

    def forget(self, workflows: list[str]) -> None:
        self._client.delete_workflows(workflows)

    def _keep_in_order(self, db: sa.Connection, workflow: str) -> None:
        """DBOS orders a lane by this stamp, which before SQLite 3.42 it takes in whole seconds."""
        self._last_stamp = max(time.time_ns() // 1_000_000, self._last_stamp + 1)
        table = workflow_table(db)
        stamp = table.update().where(table.c.workflow_uuid == workflow)
        db.execute(stamp.values(created_at=self._last_stamp))

    def _enqueue(self, db: sa.Connection, options: EnqueueOptions, *arguments: object) -> None:
        options = {**options, "app_version": VERSION}
        self._client.enqueue_in_transaction(db, options, *arguments, time.time())
        after_commit(db, partial(self.wake, options["queue_name"]))
