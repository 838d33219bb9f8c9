"""Starts and stops a node's background work, and takes in deliveries."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from repocrew.context.command_folder import remove_ended_folders
from repocrew.dispatch.dispatcher import OWN_ACT, Dispatcher
from repocrew.engine.chores import Chore, Housekeeping, every, repeating
from repocrew.engine.clock import Clock
from repocrew.engine.cluster import Membership, joined
from repocrew.engine.delivery_log import DeliveryLog
from repocrew.engine.metrics import Metrics
from repocrew.engine.polling import POLL_SECONDS, Poller
from repocrew.engine.queues import Queues
from repocrew.engine.redelivery import Redelivery
from repocrew.engine.retention import apply_retention
from repocrew.engine.workers import Workers
from repocrew.engine.workflows import Workflows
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
    dispatcher: Dispatcher
    delivery_log: DeliveryLog
    redelivery: Redelivery
    metrics: Metrics

    async def receive(self, delivery: Delivery) -> None:
        """Stores a delivery and enqueues its workflow, unless it is stored already."""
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
        return not self.delivery_log.cannot_store

    def _store(self, db: sa.Connection, delivery: Delivery) -> bool:
        if not deliveries.add(db, delivery):
            return False
        if isinstance(event := delivery.content, Event):
            repositories.remember(db, event.repository)
            if self.dispatcher.is_own_echo(db, event):
                deliveries.set_outcome(db, delivery.id, OWN_ACT)
                return True
        if delivery.content:
            self.queues.dispatch(db, delivery.id, delivery.partition)
        return True


@asynccontextmanager
async def running_engine(services: Services) -> AsyncIterator[Engine]:
    db, queues = services.db, Queues(services.db)
    lifecycle = Lifecycle(queues)
    delivery_log, metrics = DeliveryLog(db, services.github), Metrics(db, services.github)
    redelivery = Redelivery(delivery_log, services.github)
    dispatcher, clock = Dispatcher(services, lifecycle, queues), Clock(services, queues)
    engine = Engine(services, lifecycle, queues, dispatcher, delivery_log, redelivery, metrics)
    async with AsyncExitStack() as stack:
        membership = await stack.enter_async_context(joined(services.settings))
        runner = Runner(services, lifecycle, membership.node_id)
        workflows = Workflows(
            membership.node_id, db, queues, dispatcher, runner, lifecycle, metrics, clock
        )
        workers = Workers(membership, workflows)
        if not db.is_sqlite:
            # The heartbeat outlasts the workers, so that no node takes over work that still runs.
            heartbeat = every(membership.interval, "The heartbeat", membership.beat)
            await stack.enter_async_context(repeating(heartbeat))
        await delivery_log.record_first_start()
        stack.push_async_callback(workers.stop)
        await workers.start()
        await workers.take_over()
        failover = _failover_chores(services, membership, workers, runner)
        await stack.enter_async_context(repeating(*failover, *_routine_chores(engine, clock)))
        yield engine


def _failover_chores(
    services: Services, membership: Membership, workers: Workers, runner: Runner
) -> list[Chore]:
    """These chores keep each unfinished workflow running on one live node."""
    known: set[str] = set()

    async def follow_members() -> None:
        nonlocal known
        # Listing the workflows is too costly to do at every heartbeat.
        if (members := membership.members) != known:
            services.github.write_limits.nodes = len(members)
            await workers.take_over()
            known = members

    timeout = services.settings.node_timeout_seconds
    chores = [
        every(timeout, "Looking for dropped workflows", workers.resume_dropped),
        every(timeout, "Taking over", workers.take_over),
        every(timeout, "Removing ended sessions' folders", partial(remove_ended_folders, services)),
    ]
    if not services.db.is_sqlite:
        chores += [
            every(membership.interval, "Following the nodes", follow_members),
            every(membership.interval, "Looking for cancellations", runner.drop_superseded),
        ]
    return chores


def _reading_delivery_log(engine: Engine) -> Chore:
    if engine.services.settings.poll:
        poller = Poller(engine.delivery_log, engine.services.github, engine.receive)
        return every(POLL_SECONDS, "Polling for deliveries", poller.poll)
    redelivery = engine.redelivery
    name = "Recovering missed deliveries"
    return Chore(name, redelivery.recover, redelivery.wait, waits_first=True)


def _routine_chores(engine: Engine, clock: Clock) -> list[Chore]:
    services, queues = engine.services, engine.queues
    housekeeping = Housekeeping(services, engine.lifecycle, queues)
    return [
        _reading_delivery_log(engine),
        every(MINUTE / 2, "Reading shared agents", services.catalog.shared.refresh),
        every(MINUTE, "Reading schedules", clock.catch_up),
        every(10 * MINUTE, "Expiring approvals", housekeeping.expire_approvals),
        every(10 * MINUTE, "Sweeping the disk", housekeeping.sweep_disk),
        every(HOUR, "Forgetting workflows", housekeeping.forget_workflows),
        every(6 * HOUR, "Applying retention", partial(apply_retention, services)),
    ]
