"""Starts and stops a node's background work, and takes in deliveries."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.dispatch.dispatcher import Dispatcher
from repocrew.engine.queues import Queues
from repocrew.engine.workers import Workers
from repocrew.services import Services
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.runner import Runner
from repocrew.store import deliveries, repositories
from repocrew.store.deliveries import Delivery
from repocrew.triggers.events import Event

log = logging.getLogger(__name__)

SHARED_AGENTS_SECONDS = 30
SWEEP_SECONDS = 600


@dataclass(frozen=True)
class Engine:
    services: Services
    lifecycle: Lifecycle
    queues: Queues

    async def receive(self, delivery: Delivery) -> None:
        """Stores a delivery together with its work. One that is here already is left alone."""
        await self.services.db.write(self._store, delivery)

    def _store(self, db: sa.Connection, delivery: Delivery) -> None:
        if deliveries.add(db, delivery) and delivery.content:
            if isinstance(delivery.content, Event):
                repositories.remember(db, delivery.content.repository)
            self.queues.dispatch(db, delivery)


@asynccontextmanager
async def running_engine(services: Services) -> AsyncIterator[Engine]:
    queues = Queues(services.db)
    lifecycle = Lifecycle(queues)
    runner = Runner(services, lifecycle)
    workers = Workers(services.db, "local", Dispatcher(services, lifecycle), runner)
    await workers.start()
    queues.listening = True
    chores = [
        _every(SHARED_AGENTS_SECONDS, services.catalog.shared.refresh),
        _every(SWEEP_SECONDS, lambda: services.db.write(lifecycle.expire_approvals)),
    ]
    try:
        yield Engine(services, lifecycle, queues)
    finally:
        for chore in chores:
            chore.cancel()
        queues.listening = False
        await workers.stop()


def _every(seconds: float, chore: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
    async def repeat() -> None:
        while True:
            try:
                await chore()
            except Exception:
                # Whatever went wrong, the next run may go right.
                log.exception("A periodic chore failed")
            await asyncio.sleep(seconds)

    return asyncio.create_task(repeat())
