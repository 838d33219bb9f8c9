"""Runs DBOS on this node, and recovers the workflows that no node is running."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from tenacity import AsyncRetrying, before_sleep_log, retry_if_exception

from repocrew.engine import queues
from repocrew.engine.cluster import Membership
from repocrew.engine.upgrade import adopt_jobs, remove_job_workflows
from repocrew.engine.workflows import BACK_OFF, Workflows
from repocrew.store.database import IDLE_TRANSACTION_SECONDS
from repocrew.store.sqlite import BatchWriter

log = logging.getLogger(__name__)

STEP_GRACE_SECONDS = 5
WRITE_GRACE_SECONDS = 10

Body = Callable[[], Awaitable[None]]


class Workers:
    def __init__(self, membership: Membership, workflows: Workflows) -> None:
        self._membership = membership
        self._node_id = membership.node_id
        self._workflows = workflows
        self._db, self._queues = workflows.db, workflows.queues
        self._loop = asyncio.get_running_loop()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._seen_idle: set[str] = set()
        self._stopping = False

    async def start(self) -> None:
        url = self._db.engine.url.render_as_string(hide_password=False)
        await asyncio.to_thread(self._prepare, url)
        await self._db.write(adopt_jobs, self._queues)
        # Launched from a thread, DBOS keeps to its own loop and threads, and never blocks ours.
        await asyncio.to_thread(DBOS.launch)

    async def take_over(self) -> None:
        """Queues again the workflows of nodes that are gone."""
        # In this order, a node that has just joined is not mistaken for one that is gone.
        holders = {each.executor_id for each in await self._queues.workflows(status="PENDING")}
        gone = sorted(filter(None, holders - await self._membership.alive()))
        if gone and (taken := await asyncio.to_thread(DBOS.recover_workflows, gone)):
            log.info("Took over %d workflows from %s", len(taken), ", ".join(gone))
            queues.wake(queues.DELIVERIES, queues.SESSIONS)
        if not self._db.is_sqlite:
            await self._close_abandoned_queues()

    async def _close_abandoned_queues(self) -> None:
        """Moves the rounds that wait for a node that is gone to the queue that all nodes serve."""
        client = self._queues.client
        waiting = await self._queues.workflows(status="ENQUEUED", name=queues.ROUND)
        names = [each.name for each in await self._db.read(lambda _: client.list_queues())]
        alive = await self._membership.alive()
        if (own := queues.node_queue(self._node_id)) not in names:  # Others took it for dead.
            await self._db.read(lambda _: client.register_queue(own))
        # Only one node does this, since a second move could restart a round that has begun.
        if self._node_id != min(alive):
            return
        if stranded := [w.workflow_id for w in waiting if queues.is_abandoned(w.queue_name, alive)]:
            await asyncio.to_thread(DBOS.resume_workflows, stranded, queue_name=queues.SESSIONS)
            queues.wake(queues.SESSIONS)
        for name in names:
            if queues.is_abandoned(name, alive):
                await asyncio.to_thread(client.delete_queue, name)

    async def resume_dropped(self) -> None:
        """DBOS drops a workflow whose start or end it cannot store, as on a full disk.

        It would stay on record as this node's, and block its partition for good.
        """
        ours = await self._queues.workflows(status="PENDING", executor_id=self._node_id)
        idle = {each.workflow_id for each in ours} - self._running.keys()
        # A workflow that is idle in only one check may just be starting or ending.
        if dropped := idle & self._seen_idle:
            await asyncio.to_thread(DBOS.resume_workflows, sorted(dropped))
            log.warning("Put %d dropped workflows back on the queue", len(dropped))
        self._seen_idle = idle - dropped

    async def stop(self) -> None:
        """Unfinished workflows stay on record as this node's, for another node to take over."""
        self._stopping = True
        self._workflows.runner.wind_down()
        log.info("Stopping, with %d workflows running", len(self._running))
        # DBOS would warn about each workflow that it abandons.
        logging.getLogger("dbos").setLevel(logging.ERROR)
        await asyncio.gather(
            asyncio.to_thread(DBOS.destroy, destroy_registry=True), self._end_running()
        )

    async def _end_running(self) -> None:
        if self._running:
            await asyncio.wait(self._running.values(), timeout=STEP_GRACE_SECONDS)
        if unfinished := [task for task in self._running.values() if task.cancel()]:
            await asyncio.wait(unfinished, timeout=WRITE_GRACE_SECONDS)

    def _prepare(self, url: str) -> None:
        config: DBOSConfig = {
            "name": queues.APPLICATION,
            # The default is a hash of the source, which would strand running work at an upgrade.
            "application_version": queues.VERSION,
            "executor_id": self._node_id,
            "system_database_url": url,
            "serializer": DBOSPortableJSONSerializer(),
            "max_executor_threads": 8,
            "sys_db_pool_size": 8,
            "sys_db_idle_transaction_timeout_sec": IDLE_TRANSACTION_SECONDS,
            "log_level": "WARNING",
            "use_listen_notify": False,
            "run_migrations": False,
        }
        if isinstance(writer := self._db.writer, BatchWriter):
            # If a power cut undoes DBOS's last records, work is repeated, which is always safe.
            config["system_database_engine"] = writer.unsynced_engine
        DBOS(config=config)

        # The workflows have no DBOS steps, so an upgrade never changes their shape.
        @DBOS.workflow(name=queues.DISPATCH, max_recovery_attempts=None)
        async def dispatch_delivery(delivery_id: str, queued_at: float) -> None:
            if task := asyncio.current_task():
                # The item's next delivery may start once DBOS has recorded the end of this one.
                task.add_done_callback(lambda _: queues.wake(queues.DELIVERIES))
            await self._run_on_our_loop(
                partial(self._workflows.dispatch_delivery, delivery_id, queued_at)
            )

        @DBOS.workflow(name=queues.ROUND, max_recovery_attempts=None)
        async def run_round(session_id: int, round_: int, queued_at: float) -> None:
            await self._run_on_our_loop(
                partial(self._workflows.run_round, session_id, round_, queued_at)
            )

        @DBOS.workflow(name=queues.TICK, max_recovery_attempts=None)
        async def tick(scheduled_at: str, _context: None) -> None:
            moment = datetime.fromisoformat(scheduled_at)
            await self._run_on_our_loop(partial(self._workflows.tick, moment))

        @DBOS.workflow(name=queues.READ_SCHEDULES, max_recovery_attempts=None)
        async def read_schedules(scope: str, _queued_at: float) -> None:
            await self._run_on_our_loop(partial(self._workflows.read_schedules, scope))

        DBOS.migrate(url)
        remove_job_workflows(self._queues.client)
        # A queue that is registered after the launch gets its worker up to a second late.
        self._queues.register()
        if not self._db.is_sqlite:
            self._queues.client.register_queue(own := queues.node_queue(self._node_id))
            DBOS.listen_queues([queues.DELIVERIES, queues.SESSIONS, own])

    async def _run_on_our_loop(self, body: Body) -> None:
        """Runs on DBOS's event loop, and waits there while the body runs on ours."""
        finished, here = asyncio.Event(), asyncio.get_running_loop()

        def report(_: object) -> None:
            if not self._stopping:
                here.call_soon_threadsafe(finished.set)

        self._loop.call_soon_threadsafe(self._run, str(DBOS.workflow_id), body, report)
        # Returning records success. At shutdown DBOS cancels this wait, and records nothing.
        await finished.wait()

    def _run(self, workflow_id: str, body: Body, report: Callable[[object], None]) -> None:
        if self._stopping:
            return
        # A workflow that was taken from this node can come back while it is still running here.
        earlier = self._running.get(workflow_id)
        task = self._running[workflow_id] = asyncio.create_task(self._complete(body, earlier))
        task.add_done_callback(report)
        task.add_done_callback(partial(self._forget, workflow_id))

    async def _complete(self, body: Body, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        await until_done(body, lambda: self._stopping)

    def _forget(self, workflow_id: str, task: asyncio.Task[None]) -> None:
        if self._running.get(workflow_id) is task:
            del self._running[workflow_id]


async def until_done(body: Body, is_stopping: Callable[[], bool]) -> None:
    """Nothing would run a failed workflow again, so a body that raises is retried instead."""
    retrying = AsyncRetrying(
        retry=retry_if_exception(lambda _: not is_stopping()),
        wait=BACK_OFF,
        before_sleep=before_sleep_log(log, logging.ERROR, exc_info=True),
    )
    await retrying(body)
