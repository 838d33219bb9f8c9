"""Runs DBOS. A workflow only hands its name to our loop, so it never changes shape."""

import asyncio
import logging

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from repocrew.engine import queues, workflows
from repocrew.engine.jobs import Jobs
from repocrew.store.database import IDLE_TRANSACTION_SECONDS
from repocrew.store.sqlite import BatchWriter

log = logging.getLogger(__name__)

STEP_GRACE_SECONDS = 5
WRITE_GRACE_SECONDS = 10


class Workers:
    def __init__(self, node_id: str, jobs: Jobs) -> None:
        self._node_id = node_id
        self._jobs = jobs
        self._loop = asyncio.get_running_loop()
        self._running: set[asyncio.Task[None]] = set()
        # The names of workflows. After a takeover, one can be here twice.
        self._in_hand: list[str] = []
        self._unattended: set[str] = set()
        self._stopping = False

    async def start(self) -> None:
        # Launched from a thread, DBOS keeps to its own loop and threads, and never blocks ours.
        await asyncio.to_thread(self._launch)

    async def take_over(self, node_ids: list[str]) -> None:
        if node_ids and (taken := await asyncio.to_thread(DBOS.recover_workflows, node_ids)):
            log.info("Took over %d workflows from %s", len(taken), ", ".join(node_ids))
            queues.wake()

    async def put_back_dropped(self) -> None:
        """DBOS drops a workflow whose start or end it cannot store, as on a full disk.

        It would stay on record as this node's, and its jobs would never run.
        """
        db = self._jobs.db
        unattended = await db.read(workflows.taken_up_by, self._node_id)
        unattended.difference_update(self._in_hand.copy())
        # Seen once, it may just be starting or ending.
        if dropped := unattended & self._unattended:
            await db.write(workflows.put_back, self._node_id, dropped)
            log.warning("Put %d dropped workflows back on the queue", len(dropped))
        self._unattended = unattended - dropped

    async def stop(self) -> None:
        """Whatever is unfinished stays on record as this node's, for another to take over."""
        self._stopping = True
        self._jobs.runner.wind_down()
        log.info("Stopping, with %d workflows in hand", len(self._running))
        # It would warn of each workflow that it lets go.
        logging.getLogger("dbos").setLevel(logging.ERROR)
        await asyncio.gather(
            asyncio.to_thread(DBOS.destroy, destroy_registry=True), self._end_running()
        )

    async def _end_running(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=STEP_GRACE_SECONDS)
        if unfinished := [task for task in self._running if task.cancel()]:
            await asyncio.wait(unfinished, timeout=WRITE_GRACE_SECONDS)

    def _launch(self) -> None:
        url = self._jobs.db.engine.url.render_as_string(hide_password=False)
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
        if isinstance(writer := self._jobs.db.writer, BatchWriter):
            # If a power cut undoes DBOS's last notes, work is repeated, which is always safe.
            config["system_database_engine"] = writer.neighbour
        DBOS(config=config)

        @DBOS.workflow(name=queues.WORKFLOW, max_recovery_attempts=None)
        async def run_jobs(workflow: str) -> None:
            await self._work(workflow)

        # A queue that is registered after the launch gets its worker up to a second late.
        DBOS.migrate(url)
        self._jobs.queues.register()
        DBOS.launch()

    async def _work(self, workflow: str) -> None:
        """Runs on DBOS's loop."""
        running = asyncio.run_coroutine_threadsafe(self._run(workflow), self._loop)
        finished, here = asyncio.Event(), asyncio.get_running_loop()

        def report(_: object) -> None:
            if not self._stopping:
                here.call_soon_threadsafe(finished.set)

        running.add_done_callback(report)
        self._in_hand.append(workflow)
        # To return is to record success. At shutdown DBOS cancels this wait, and records nothing.
        await finished.wait()
        self._in_hand.remove(workflow)
        if not running.cancelled():
            running.result()

    async def _run(self, workflow: str) -> None:
        if (task := asyncio.current_task()) and not self._stopping:
            self._running.add(task)
            task.add_done_callback(self._running.discard)
            await self._jobs.run_all(workflow)
