"""Sees each piece of queued work to an end that people can read, whatever goes wrong."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from repocrew import logs
from repocrew.dispatch.deciding import TooEarly
from repocrew.dispatch.dispatcher import Dispatcher
from repocrew.github import Unavailable
from repocrew.sessions.lifecycle import Lifecycle, Superseded
from repocrew.sessions.runner import Runner
from repocrew.store import deliveries
from repocrew.store.database import Database, when_available

log = logging.getLogger(__name__)

PATIENCE_HOURS = 24
FIRST_WAIT_SECONDS = 0.1
LONGEST_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Jobs:
    db: Database
    dispatcher: Dispatcher
    runner: Runner
    lifecycle: Lifecycle

    async def dispatch(self, delivery_id: str) -> None:
        logs.subject.set({"delivery": delivery_id})
        if failure := await persist(partial(self.dispatcher.dispatch, delivery_id)):
            await when_available(partial(self.db.write, deliveries.settle, delivery_id, failure))

    async def run_session(self, session_id: int, round_: int) -> None:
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
