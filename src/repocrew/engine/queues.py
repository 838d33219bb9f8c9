"""Enqueues workflows on DBOS inside our own transactions, and lists those that are unfinished."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from dbos import (
    DBOS,
    ClientScheduleInput,
    DBOSClient,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    WorkflowStatus,
    error,
)

from repocrew.store import deliveries, nodes, sessions
from repocrew.store.database import Database, after_commit
from repocrew.store.expiry import BATCH

# Stored workflows carry these names, so none may ever change.
APPLICATION, VERSION = "repocrew", "1"
DELIVERIES, DISPATCH = "deliveries", "dispatch_delivery"
SESSIONS, ROUND = "sessions", "run_round"
TICK, READ_SCHEDULES = "tick", "read_schedules"

# Each node on Postgres also has a queue that it alone serves, named by this prefix and its id.
_NODE_QUEUE = f"{SESSIONS}@"

UNFINISHED = ["ENQUEUED", "PENDING"]


class Queues:
    """Implements the sessions' `Scheduler`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.client = DBOSClient(
            system_database_engine=db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def register(self) -> None:
        self.client.register_queue(DELIVERIES, partition_concurrency=1)
        self.client.register_queue(SESSIONS)
        clock = ClientScheduleInput(
            schedule_name=TICK, workflow_name=TICK, schedule="* * * * *", queue_name=SESSIONS
        )
        self.client.apply_schedules([clock])

    def dispatch(self, db: sa.Connection, delivery_id: str, partition: str) -> None:
        # DBOS orders a partition by a coarse clock and then by id, so the id holds the exact time.
        name = f"delivery-{time.time_ns()}-{delivery_id}"
        options = _options(DELIVERIES, DISPATCH, name)
        options["queue_partition_key"] = partition
        self._enqueue(db, options, delivery_id)

    def run_session(self, db: sa.Connection, session_id: int, round_: int) -> None:
        # A session stays on the node that has its sandbox folder, for as long as that node lives.
        node_id = None if self._db.is_sqlite else sessions.node_of(db, session_id)
        queue = node_queue(node_id) if node_id and node_id in nodes.ids(db) else SESSIONS
        options = _options(queue, ROUND, round_workflow(session_id, round_))
        self._enqueue(db, options, session_id, round_)

    def read_schedules(self, db: sa.Connection, scope: str) -> None:
        options = _options(DELIVERIES, READ_SCHEDULES, f"schedules-{time.time_ns()}-{scope}")
        options["queue_partition_key"] = scope
        self._enqueue(db, options, scope)

    async def workflows(self, **filters: Any) -> list[WorkflowStatus]:
        listing = partial(self.client.list_workflows, load_input=False, load_output=False)
        # Going through `read` moves this off the event loop, and reports an outage as one.
        return await self._db.read(lambda _: listing(**filters))

    async def forget_finished(self, before: datetime) -> None:
        while found := await self.workflows(completed_before=before.isoformat(), limit=BATCH):
            await asyncio.to_thread(self.client.delete_workflows, [w.workflow_id for w in found])

    async def is_idle(self, deliver_webhooks: Callable[[], Awaitable[None]]) -> bool:
        """Whether all work is done, and has caused no webhook that would bring more."""
        await deliver_webhooks()
        received = await self._db.read(deliveries.count)
        if await self.workflows(status=UNFINISHED, limit=1):
            return False
        await deliver_webhooks()
        return await self._db.read(deliveries.count) == received

    def _enqueue(self, db: sa.Connection, options: EnqueueOptions, *arguments: object) -> None:
        self.client.enqueue_in_transaction(db, options, *arguments, time.time())
        after_commit(db, partial(wake, options["queue_name"]))


def node_queue(node_id: str) -> str:
    return _NODE_QUEUE + node_id


def is_abandoned(queue: str | None, alive: Collection[str]) -> bool:
    """Whether this is the queue of a node that is gone."""
    name = queue or ""
    return name.startswith(_NODE_QUEUE) and name.removeprefix(_NODE_QUEUE) not in alive


def round_workflow(session_id: int, round_: int) -> str:
    return f"round-{session_id}-{round_}"


def wake(*queues: str) -> None:
    """Makes DBOS poll now, instead of up to a second later."""
    # DBOS refuses while the node starts or stops.
    with suppress(error.DBOSException):
        for queue in queues:
            DBOS.wake_queue(queue)


def _options(queue: str, workflow: str, workflow_id: str) -> EnqueueOptions:
    return EnqueueOptions(
        queue_name=queue, workflow_name=workflow, workflow_id=workflow_id, app_version=VERSION
    )
