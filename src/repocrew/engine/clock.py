"""The clock that fires agents' schedules: one DBOS schedule, which ticks every minute.

DBOS fires each tick once, on any number of nodes. It does not get a schedule for each agent: it
would read them all at every poll, notice a change up to 30 s late, and make up all missed runs
or none. Nor could one be changed in the transaction that changes ours.
"""

from datetime import datetime

import sqlalchemy as sa

from repocrew.dispatch.schedules import read_new_repositories, read_schedules_in, take_due
from repocrew.engine.queues import Queues
from repocrew.services import Services
from repocrew.store import deliveries, schedules
from repocrew.store.database import now


class Clock:
    def __init__(self, services: Services, queues: Queues) -> None:
        self._services = services
        self._queues = queues
        self._has_caught_up = False

    async def tick(self, scheduled_at: datetime) -> None:
        # A node that was frozen gets all the ticks it missed, and only the first must find work.
        moment, db = max(scheduled_at, now()), self._services.db
        for repository_id in await db.read(schedules.repositories_due, moment):
            await db.write(self._fire, repository_id, moment)

    def _fire(self, db: sa.Connection, repository_id: int, moment: datetime) -> None:
        for delivery in take_due(db, self._services.catalog.environment, repository_id, moment):
            if deliveries.add(db, delivery):
                self._queues.dispatch(db, delivery.id, delivery.partition)

    async def read(self, scope: str) -> None:
        await read_schedules_in(self._services, scope)

    async def catch_up(self) -> None:
        """Looks for new repositories once after the start. Later calls retry a failure."""
        if not self._has_caught_up:
            await read_new_repositories(self._services)
            self._has_caught_up = True
