"""Queues jobs inside our own transactions, and hands them to DBOS.

A workflow costs more than a short job does, so the jobs that are ready together share one.
"""

import asyncio
import secrets
from contextlib import suppress

import sqlalchemy as sa
from aiolimiter import AsyncLimiter
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, error

from repocrew.store import jobs
from repocrew.store.database import Database, after_commit
from repocrew.store.deliveries import Delivery

# Stored workflows carry these names, so none may ever change.
APPLICATION = "repocrew"
VERSION = "1"
QUEUE, WORKFLOW = "jobs", "run_jobs"

JOBS_IN_A_WORKFLOW = 40
WORKFLOWS_AT_ONCE, WORKFLOWS_PER_SECOND = 4, 8
# For jobs whose node died before it could hand them out.
POLL_SECONDS = 1


class Queues:
    """The `Scheduler` of sessions."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._client = DBOSClient(
            system_database_engine=db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )
        self._pace = AsyncLimiter(WORKFLOWS_AT_ONCE, WORKFLOWS_AT_ONCE / WORKFLOWS_PER_SECOND)
        self._has_news = asyncio.Event()

    def register(self) -> None:
        self._client.register_queue(QUEUE)

    def dispatch(self, db: sa.Connection, delivery: Delivery) -> None:
        jobs.add(db, delivery_id=delivery.id, lane=delivery.lane)
        after_commit(db, self._has_news.set)

    def run_session(self, db: sa.Connection, session_id: int, round_: int) -> None:
        jobs.add(db, session_id=session_id, round=round_)
        after_commit(db, self._has_news.set)

    def finish(self, db: sa.Connection, job: jobs.Job) -> None:
        jobs.remove(db, job.id)
        if job.delivery_id:
            # The next of its lane may start.
            after_commit(db, self._has_news.set)

    async def hand_out(self) -> None:
        if not (self._has_news.is_set() or await self._db.read(jobs.any_waits)):
            return
        self._has_news.clear()
        if count := await self._db.write(self._enqueue_workflow):
            wake()
            await self._pace.acquire()
        if count == JOBS_IN_A_WORKFLOW:
            self._has_news.set()

    async def wait_for_news(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._has_news.wait()

    def forget(self, workflows: list[str]) -> None:
        self._client.delete_workflows(workflows)

    def _enqueue_workflow(self, db: sa.Connection) -> int:
        name = f"jobs-{secrets.token_hex(12)}"
        options: EnqueueOptions = {
            "queue_name": QUEUE,
            "workflow_name": WORKFLOW,
            "workflow_id": name,
            "app_version": VERSION,
        }
        if count := jobs.hand_out(db, name, JOBS_IN_A_WORKFLOW):
            self._client.enqueue_in_transaction(db, options, name)
        return count


def wake() -> None:
    """Spares DBOS's queue the wait for its next poll."""
    # While the node starts or stops, there is no poll to hasten.
    with suppress(error.DBOSException):
        DBOS.wake_queue(QUEUE)
