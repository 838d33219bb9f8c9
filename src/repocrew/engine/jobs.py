"""Sees each piece of queued work to an end that people can read, whatever goes wrong."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from repocrew import logs
from repocrew.dispatch.approval_replies import TooEarly
from repocrew.dispatch.dispatcher import Dispatcher
from repocrew.engine.metrics import Metrics
from repocrew.engine.queues import Queues
from repocrew.github import Unavailable
from repocrew.sessions.lifecycle import Lifecycle, Superseded
from repocrew.sessions.runner import Runner
from repocrew.store import deliveries, jobs
from repocrew.store.database import Database, now, when_available
from repocrew.store.jobs import Job

log = logging.getLogger(__name__)

PATIENCE_HOURS = 24
FIRST_WAIT_SECONDS = 0.1
LONGEST_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Jobs:
    db: Database
    queues: Queues
    dispatcher: Dispatcher
    runner: Runner
    lifecycle: Lifecycle
    metrics: Metrics

    async def run_all(self, workflow: str) -> None:
        """Those of its jobs that are left. None is held up by another, or fails with it."""
        held = await when_available(partial(self.db.read, jobs.held_by, workflow))
        await asyncio.gather(*map(self._see_through, held), return_exceptions=True)

    async def _see_through(self, job: Job) -> None:
        latency = self.metrics.queue_latency.labels("deliveries" if job.delivery_id else "sessions")
        latency.observe(max(0, (now() - job.queued_at).total_seconds()))
        while True:
            try:
                return await self._run(job)
            except Exception:
                log.exception("A job could not be ended, and will be tried again")
            await asyncio.sleep(LONGEST_WAIT_SECONDS)

    async def _run(self, job: Job) -> None:
        if job.delivery_id:
            await self._dispatch(job.delivery_id)
        else:
            await self._play(job.session_id, job.round)
        await when_available(partial(self.db.write, self.queues.finish, job))

    async def _dispatch(self, delivery_id: str) -> None:
        logs.subject.set({"delivery": delivery_id})
        if failure := await persist(partial(self.dispatcher.dispatch, delivery_id)):
            await when_available(partial(self.db.write, deliveries.settle, delivery_id, failure))

    async def _play(self, session_id: int, round_: int) -> None:
        logs.subject.set({"session": session_id})
        if failure := await persist(partial(self.runner.run, session_id, round_)):
            give_up = partial(self.db.write, self.lifecycle.give_up, session_id, round_, failure)
            await when_available(give_up)


async def persist(
    job: Callable[[], Awaitable[None]], patience_hours: float = PATIENCE_HOURS
) -> str | None:
    """Repeats a job through outages. Gives the reason if it could not be done."""
    deadline = time.monotonic() + 3600 * patience_hours
    wait = FIRST_WAIT_SECONDS
    while True:
        try:
            await when_available(job)
        except (Unavailable, TooEarly) as error:
            if time.monotonic() >= deadline:
                log.error("Giving up: %r", error)
                return f"repocrew gave up after trying for {patience_hours:g} hours."
            log.warning("Will try again: %r", error)
        except Superseded:
            return None
        except Exception as error:
            log.exception("An internal error ended this work")
            return f"repocrew hit an internal error ({type(error).__name__})."
        else:
            return None
        await asyncio.sleep(wait)
        wait = min(2 * wait, LONGEST_WAIT_SECONDS)
