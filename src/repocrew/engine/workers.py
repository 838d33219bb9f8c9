"""Takes work off the queues. A workflow only hands ids to our loop, so it never changes shape."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_delay,
    wait_exponential,
)

from repocrew import logs
from repocrew.dispatch.deciding import TooEarly
from repocrew.dispatch.dispatcher import Dispatcher
from repocrew.engine import queues
from repocrew.github import Unavailable
from repocrew.sessions.runner import Runner
from repocrew.store.database import Database, DatabaseUnavailable

log = logging.getLogger(__name__)

PASSING = (Unavailable, DatabaseUnavailable, TooEarly)
PATIENCE_SECONDS = 24 * 3600


class Workers:
    def __init__(self, db: Database, node_id: str, dispatcher: Dispatcher, runner: Runner) -> None:
        self._db = db
        self._node_id = node_id
        self._dispatcher = dispatcher
        self._runner = runner
        self._loop = asyncio.get_running_loop()

    async def start(self) -> None:
        # Launched from a thread, DBOS keeps to its own loop and threads, and never blocks ours.
        await asyncio.to_thread(self._launch)

    async def stop(self) -> None:
        await asyncio.to_thread(DBOS.destroy, destroy_registry=True)

    def _launch(self) -> None:
        config: DBOSConfig = {
            "name": queues.APPLICATION,
            # The default is a hash of the source, which would strand running work at an upgrade.
            "application_version": queues.VERSION,
            "executor_id": self._node_id,
            "system_database_url": self._db.engine.url.render_as_string(hide_password=False),
            "serializer": DBOSPortableJSONSerializer(),
            "max_executor_threads": 8,
            "sys_db_pool_size": 8,
            "log_level": "WARNING",
            "use_listen_notify": False,
        }
        DBOS(config=config)

        @DBOS.workflow(name=queues.DISPATCH, max_recovery_attempts=None)
        async def dispatch(delivery_id: str) -> None:
            await self._work(
                {"delivery": delivery_id}, lambda: self._dispatcher.dispatch(delivery_id)
            )

        @DBOS.workflow(name=queues.RUN_SESSION, max_recovery_attempts=None)
        async def run_session(session_id: int, round_: int) -> None:
            await self._work({"session": session_id}, lambda: self._runner.run(session_id, round_))

        DBOS.launch()
        DBOS.register_queue(queues.DELIVERIES, partition_concurrency=1)
        DBOS.register_queue(queues.SESSIONS)

    async def _work(self, ids: Mapping[str, object], job: Callable[[], Awaitable[None]]) -> None:
        running = asyncio.run_coroutine_threadsafe(_persist(ids, job), self._loop)
        await asyncio.wrap_future(running)


async def _persist(ids: Mapping[str, object], job: Callable[[], Awaitable[None]]) -> None:
    logs.subject.set(ids)
    async for attempt in AsyncRetrying(
        retry=retry_if_exception_type(PASSING),
        stop=stop_after_delay(PATIENCE_SECONDS),
        wait=wait_exponential(multiplier=0.1, max=30),
        before_sleep=_log_retry,
        reraise=True,
    ):
        with attempt:
            await job()


def _log_retry(state: RetryCallState) -> None:
    log.warning("Will try again: %r", state.outcome and state.outcome.exception())
