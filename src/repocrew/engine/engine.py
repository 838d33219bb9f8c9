"""Starts and stops a node's background work, and takes in deliveries."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from repocrew.dispatch.dispatcher import Dispatcher
from repocrew.engine.chores import Chore, Housekeeping, every, repeating
from repocrew.engine.cluster import Membership, joined
from repocrew.engine.jobs import Jobs
from repocrew.engine.metrics import Metrics
from repocrew.engine.queues import Queues
from repocrew.engine.redelivery import Redelivery
from repocrew.engine.retention import apply_retention
from repocrew.engine.workers import Workers
from repocrew.services import Services
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.runner import Runner
from repocrew.store import deliveries, nodes, repositories
from repocrew.store.database import DatabaseUnavailable, within
from repocrew.store.deliveries import Delivery
from repocrew.triggers.events import Event

# GitHub waits 10 s for an answer.
STORE_SECONDS = 7
HEALTH_SECONDS = 3
MINUTE, HOUR = 60, 3600


@dataclass(frozen=True)
class Engine:
    services: Services
    lifecycle: Lifecycle
    queues: Queues
    redelivery: Redelivery
    metrics: Metrics

    async def receive(self, delivery: Delivery) -> None:
        """Stores a delivery together with its work. One that is here already is left alone."""
        try:
            is_new = await within(STORE_SECONDS, self.services.db.write(self._store, delivery))
        except DatabaseUnavailable:
            self.metrics.deliveries.labels("unavailable").inc()
            self.redelivery.note_missed()
            raise
        self.metrics.deliveries.labels("stored" if is_new else "duplicate").inc()

    async def is_healthy(self) -> bool:
        try:
            await within(HEALTH_SECONDS, self.services.db.read(nodes.count))
        except DatabaseUnavailable:
            return False
        # A full database can still be read.
        return not self.redelivery.cannot_store

    def _store(self, db: sa.Connection, delivery: Delivery) -> bool:
        is_new = deliveries.add(db, delivery)
        if is_new and delivery.content:
            if isinstance(delivery.content, Event):
                repositories.remember(db, delivery.content.repository)
            self.queues.dispatch(db, delivery)
        return is_new


@asynccontextmanager
async def running_engine(services: Services) -> AsyncIterator[Engine]:
    db, queues = services.db, Queues(services.db)
    lifecycle = Lifecycle(queues)
    runner = Runner(services, lifecycle)
    redelivery, metrics = Redelivery(db, services.github), Metrics(db, services.github)
    jobs = Jobs(db, queues, Dispatcher(services, lifecycle), runner, lifecycle, metrics)
    engine = Engine(services, lifecycle, queues, redelivery, metrics)
    async with AsyncExitStack() as stack:
        membership = await stack.enter_async_context(joined(services.settings))
        workers = Workers(membership.node_id, jobs)
        if not db.is_sqlite:
            # It goes on while the workers stop, so that nobody takes over what is still in hand.
            heartbeat = every(membership.interval, "The heartbeat", membership.beat)
            await stack.enter_async_context(repeating(heartbeat))
        await redelivery.prepare()
        stack.push_async_callback(workers.stop)
        await workers.start()
        await workers.take_over(await membership.departed())
        watches = _watches(services, membership, workers, runner)
        await stack.enter_async_context(repeating(*watches, *_chores(engine)))
        yield engine


def _watches(
    services: Services, membership: Membership, workers: Workers, runner: Runner
) -> list[Chore]:
    """Keeps each job in the hands of one live node."""

    async def take_over() -> None:
        services.github.pace.nodes = membership.size
        await workers.take_over(await membership.departed())

    timeout = services.settings.node_timeout_seconds
    dropped = every(timeout, "Looking for dropped workflows", workers.put_back_dropped)
    if services.db.is_sqlite:
        # The takeover at start leaves behind whatever it could not store.
        return [dropped, every(timeout, "Taking over", take_over)]
    return [
        dropped,
        every(membership.interval, "Taking over", take_over),
        every(membership.interval, "Looking for cancellations", runner.drop_superseded),
    ]


def _chores(engine: Engine) -> list[Chore]:
    services, queues, redelivery = engine.services, engine.queues, engine.redelivery
    house = Housekeeping(services, engine.lifecycle, queues)
    return [
        Chore("Handing out jobs", queues.hand_out, queues.wait_for_news),
        Chore(
            "Recovering missed deliveries", redelivery.recover, redelivery.wait, waits_first=True
        ),
        every(MINUTE / 2, "Reading shared agents", services.catalog.shared.refresh),
        every(MINUTE, "Looking for stranded work", house.restart_stranded),
        every(10 * MINUTE, "Expiring approvals", house.expire_approvals),
        every(10 * MINUTE, "Sweeping the disk", house.sweep_disk),
        every(HOUR, "Forgetting workflows", house.forget_workflows),
        every(6 * HOUR, "Applying retention", partial(apply_retention, services)),
    ]
