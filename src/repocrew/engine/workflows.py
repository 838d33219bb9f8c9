"""The workflows. Each is safe to repeat, and records its failure where people can see it."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from tenacity import (
    AsyncRetrying,
    RetryError,
    before_sleep_log,
    retry_if_exception_type,
    stop_after_delay,
    wait_exponential,
)

from repocrew import logs
from repocrew.dispatch.dispatcher import Dispatcher
from repocrew.dispatch.event_context import TooEarly
from repocrew.engine.clock import Clock
from repocrew.engine.metrics import Metrics
from repocrew.engine.queues import DELIVERIES, SESSIONS, Queues, round_workflow
from repocrew.github import Unavailable
from repocrew.sessions.lease import Superseded
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.runner import Runner
from repocrew.store import deliveries
from repocrew.store.database import Database, when_available

log = logging.getLogger(__name__)

RETRY_HOURS = 24
BACK_OFF = wait_exponential(multiplier=0.1, max=30)


@dataclass(frozen=True)
class Workflows:
    node_id: str
    db: Database
    queues: Queues
    dispatcher: Dispatcher
    runner: Runner
    lifecycle: Lifecycle
    metrics: Metrics
    clock: Clock

    async def dispatch_delivery(self, delivery_id: str, queued_at: float) -> None:
        self._observe_latency(DELIVERIES, queued_at)
        logs.subject.set({"delivery": delivery_id})
        if failure := await retry_through_outages(partial(self.dispatcher.dispatch, delivery_id)):
            await when_available(
                partial(self.db.write, deliveries.set_outcome, delivery_id, failure)
            )

    async def run_round(self, session_id: int, round_: int, queued_at: float) -> None:
        self._observe_latency(SESSIONS, queued_at)
        logs.subject.set({"session": session_id})
        if failure := await retry_through_outages(
            partial(self._run_until_over, session_id, round_)
        ):
            give_up = partial(self.db.write, self.lifecycle.give_up, session_id, round_, failure)
            await when_available(give_up)

    async def tick(self, scheduled_at: datetime) -> None:
        await retry_through_outages(partial(self.clock.tick, scheduled_at))

    async def read_schedules(self, scope: str) -> None:
        await retry_through_outages(partial(self.clock.read, scope))

    async def _run_until_over(self, session_id: int, round_: int) -> None:
        """Runs the round again if it lost its lease while this node still owns the workflow.

        A node that wakes from a freeze can take the lease. If the workflow ended then, nothing
        would recover the round when that node died.
        """
        name = round_workflow(session_id, round_)
        while not await self.runner.run(session_id, round_):
            owned = self.queues.workflows(workflow_ids=[name], executor_id=self.node_id)
            if not await owned or self.runner.is_winding_down:
                return

    def _observe_latency(self, queue: str, queued_at: float) -> None:
        self.metrics.queue_latency.labels(queue).observe(max(0, time.time() - queued_at))


async def retry_through_outages(
    work: Callable[[], Awaitable[None]], hours: float = RETRY_HOURS
) -> str | None:
    """Returns the reason if the work could not be done."""
    retrying = AsyncRetrying(
        retry=retry_if_exception_type((Unavailable, TooEarly)),
        wait=BACK_OFF,
        stop=stop_after_delay(3600 * hours),
        before_sleep=before_sleep_log(log, logging.WARNING),
    )
    try:
        await retrying(when_available, work)
    except Superseded:
        pass
    except RetryError as error:
        log.error("Giving up: %r", error.last_attempt.exception())
        return f"repocrew gave up after trying for {hours:g} hours."
    except Exception as error:
        log.exception("An internal error ended this work")
        return f"repocrew hit an internal error ({type(error).__name__})."
    return None
