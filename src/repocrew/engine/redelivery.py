"""Asks GitHub again for the deliveries that never reached our table. It retries none itself."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import sqlalchemy as sa

from repocrew.github import GitHub, NotFound, Refused, Unavailable
from repocrew.github.app import DeliveryAttempt
from repocrew.store import checkpoints, deliveries
from repocrew.store.database import Database, DatabaseUnavailable, now
from repocrew.store.expiry import BATCH

log = logging.getLogger(__name__)

# Enterprise Server's; github.com keeps three days.
REDELIVERY_WINDOW = timedelta(days=7)
# Entries reach the log late, and GitHub's clock is not ours.
OVERLAP = timedelta(minutes=10)
FIRST_LOOK_BACK = timedelta(hours=1)
FIRST_WAIT = timedelta(seconds=2)
# Answers about the delivery itself, which no restart or setting will change.
REFUSALS = {400, 413, 415, 422}

SOON_SECONDS = 1
FOLLOW_UP_SECONDS = 20
INTERVAL_SECONDS = 300

FIRST_START, OPENED, CHECKED = "first start", "delivery log opened", "delivery log checked"


class Redelivery:
    """Several nodes may do this at once: a delivery that comes twice is stored once."""

    def __init__(self, db: Database, github: GitHub) -> None:
        self.cannot_store = False
        self._db = db
        self._github = github
        self._missed_one = asyncio.Event()
        self._is_starting = True
        self._pause = 0

    async def prepare(self) -> None:
        await self._db.write(_open_log)

    def note_missed(self) -> None:
        self.cannot_store = True
        self._missed_one.set()

    async def wait(self) -> None:
        """Until the log is worth another look."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._missed_one.wait(), self._pause)
        # By then this server listens, and GitHub has logged its last answer.
        await asyncio.sleep(SOON_SECONDS)

    async def recover(self) -> None:
        self._pause = FOLLOW_UP_SECONDS if self._missed_one.is_set() else INTERVAL_SECONDS
        self._missed_one.clear()
        try:
            await self._recover()
        except DatabaseUnavailable:
            self.note_missed()
            raise
        except Unavailable:
            self._pause = FOLLOW_UP_SECONDS
            raise

    async def _recover(self) -> None:
        # This writes, so GitHub is not asked while its answer could not be stored.
        first_start, since = await self._db.write(_open_log)
        self.cannot_store = False
        began = now()
        missing = [
            attempts
            for attempts in await self._not_stored(max(since, began - REDELIVERY_WINDOW))
            if is_recoverable(attempts, first_start)
        ]
        checked = began - OVERLAP
        for attempts in missing:
            is_turn = self._is_starting or is_due(attempts, began)
            if not is_turn or await self._ask_again(attempts[-1]):
                # The next look has to reach back to it.
                checked = min(checked, attempts[0].delivered_at)
        self._is_starting = False
        await self._db.write(checkpoints.put, CHECKED, max(since, checked))

    async def _ask_again(self, attempt: DeliveryAttempt) -> bool:
        try:
            await self._github.redeliver(attempt.id)
        except (Refused, NotFound) as error:
            log.warning("GitHub will not send delivery %s again: %s", attempt.guid, error)
            return False
        log.info("Asked GitHub again for delivery %s", attempt.guid)
        self._pause = FOLLOW_UP_SECONDS
        return True

    async def _not_stored(self, since: datetime) -> list[list[DeliveryAttempt]]:
        """The attempts at each such delivery. Both are in the order of time."""
        missing: dict[str, list[DeliveryAttempt]] = defaultdict(list)
        batch: list[DeliveryAttempt] = []

        async def sift() -> None:
            stored = await self._db.read(deliveries.known, [each.guid for each in batch])
            for attempt in batch:
                if attempt.guid not in stored:
                    missing[attempt.guid].insert(0, attempt)
            batch.clear()

        async for attempt in self._github.deliveries(since):
            batch.append(attempt)
            if len(batch) == BATCH:
                await sift()
        await sift()
        return sorted(missing.values(), key=lambda each: (each[0].delivered_at, each[0].id))


def is_recoverable(attempts: Sequence[DeliveryAttempt], first_start: datetime) -> bool:
    """Of a delivery that is not in our table."""
    first, *again = attempts
    if first.redelivery or any(each.succeeded for each in again):
        # An earlier look has dealt with it, or it goes to a server that is not ours.
        return False
    if first.succeeded and first.delivered_at <= first_start:
        # Another database took it. Later on, a success means that a relay answered for us.
        return False
    return not any(each.status_code in REFUSALS for each in again)


def is_due(attempts: Sequence[DeliveryAttempt], at: datetime) -> bool:
    """The wait trebles with each failure, so the window holds a dozen tries."""
    failures = min(len(attempts) - 1, 20)
    return not failures or at - attempts[-1].delivered_at >= FIRST_WAIT * 3**failures


def _open_log(db: sa.Connection) -> tuple[datetime, datetime]:
    first_start = checkpoints.setdefault(db, FIRST_START, now())
    since = checkpoints.setdefault(db, CHECKED, first_start - FIRST_LOOK_BACK)
    checkpoints.put(db, OPENED, now())
    return first_start, since
