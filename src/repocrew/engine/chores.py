"""A node's periodic tasks. Each is harmless when several nodes run it at once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from repocrew.engine.queues import Queues
from repocrew.github import GitHubError
from repocrew.services import Services
from repocrew.sessions.lifecycle import APPROVAL_LIFETIME, Lifecycle
from repocrew.store import expiry
from repocrew.store.database import DatabaseUnavailable, now

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[object]]

# A workflow holds only ids, and our own tables keep work from running twice.
WORKFLOWS_KEPT = timedelta(days=1)
FOLDERS_KEPT = APPROVAL_LIFETIME + timedelta(days=1)


@dataclass(frozen=True)
class Chore:
    name: str
    work: Work
    pause: Work
    waits_first: bool = False

    async def repeat(self) -> None:
        if self.waits_first:
            await self.pause()
        is_failing = False
        while True:
            try:
                await self.work()
            except (DatabaseUnavailable, GitHubError) as error:
                if not is_failing:
                    log.warning("%s failed, and will be tried again: %s", self.name, error)
                is_failing = True
            except Exception:
                # A bug in one run must not end the chore for good.
                log.exception("%s failed", self.name)
            else:
                is_failing = False
            await self.pause()


def every(seconds: float, name: str, work: Work) -> Chore:
    return Chore(name, work, partial(asyncio.sleep, seconds))


@asynccontextmanager
async def repeating(*chores: Chore) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(chore.repeat()) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@dataclass(frozen=True)
class Housekeeping:
    services: Services
    lifecycle: Lifecycle
    queues: Queues

    async def expire_approvals(self) -> None:
        db, before = self.services.db, now() - APPROVAL_LIFETIME
        while session_ids := await db.read(expiry.unanswered_approvals, before):
            ended = [await db.write(self.lifecycle.expire, each, before) for each in session_ids]
            if not any(ended):
                return

    async def forget_workflows(self) -> None:
        await self.queues.forget_finished(now() - WORKFLOWS_KEPT)

    async def sweep_disk(self) -> None:
        await self.services.objects.sweep()
        await self.services.sandbox.sweep(FOLDERS_KEPT.total_seconds())
