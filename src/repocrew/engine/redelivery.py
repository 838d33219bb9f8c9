"""Asks GitHub to redeliver the webhooks that we missed, since it never retries one itself."""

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

# Enterprise Server keeps deliveries this long, and github.com for three days.
REDELIVERY_WINDOW = timedelta(days=7)
# Entries reach the log late, and GitHub's clock may differ from ours.
OVERLAP = timedelta(minutes=10)
FIRST_LOOK_BACK = timedelta(hours=1)
FIRST_WAIT = timedelta(seconds=2)
# These statuses reject the delivery itself, so no restart or setting will change them.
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
        await self._db.write(open_log)

    def note_missed(self) -> None:
        self.cannot_store = True
        self._missed_one.set()

    async def wait(self) -> None:
        """Waits until the log should be read again."""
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
        # This is a write, so nothing is requested while the database could not store it.
        first_start, since = await self._db.write(open_log)
        self.cannot_store = False
        began = now()
        missing = [
            attempts
            for attempts in await missing_deliveries(self._db, self._github, since)
            if is_recoverable(attempts, first_start)
        ]
        checked = began - OVERLAP
        for attempts in missing:
            is_time = self._is_starting or is_due(attempts, began)
            if not is_time or await self._request_redelivery(attempts[-1]):
                # The next check must read the log back to this delivery.
                checked = min(checked, attempts[0].delivered_at)
        self._is_starting = False
        await self._db.write(checkpoints.put, CHECKED, max(since, checked))

    async def _request_redelivery(self, attempt: DeliveryAttempt) -> bool:
        try:
            await self._github.redeliver(attempt.id)
        except (Refused, NotFound) as error:
            log.warning("GitHub will not send delivery %s again: %s", attempt.guid, error)
            return False
        log.info("Asked GitHub again for delivery %s", attempt.guid)
        self._pause = FOLLOW_UP_SECONDS
        return True


async def missing_deliveries(
    db: Database, github: GitHub, since: datetime
) -> list[list[DeliveryAttempt]]:
    """Returns the attempts at each logged delivery that is not stored, all oldest first."""
    missing: dict[str, list[DeliveryAttempt]] = defaultdict(list)
    batch: list[DeliveryAttempt] = []

    async def check_batch() -> None:
        stored = await db.read(deliveries.known, [each.guid for each in batch])
        for attempt in batch:
            if attempt.guid not in stored:
                missing[attempt.guid].insert(0, attempt)
        batch.clear()

    async for attempt in github.deliveries(max(since, now() - REDELIVERY_WINDOW)):
        batch.append(attempt)
        if len(batch) == BATCH:
            await check_batch()
    await check_batch()
    return sorted(missing.values(), key=lambda each: (each[0].delivered_at, each[0].id))


def is_recoverable(attempts: Sequence[DeliveryAttempt], first_start: datetime) -> bool:
    """Whether to ask again for a delivery that is not stored."""
    first, *again = attempts
    if first.redelivery or any(each.succeeded for each in again):
        # An earlier check has dealt with it, or it goes to a server that is not ours.
        return False
    if first.succeeded and first.delivered_at <= first_start:
        # Another database took it. Later on, a success means that a relay answered for us.
        return False
    return not any(each.status_code in REFUSALS for each in again)


def is_due(attempts: Sequence[DeliveryAttempt], at: datetime) -> bool:
    """The wait trebles with each failure, so the window holds a dozen tries."""
    failures = min(len(attempts) - 1, 20)
    return not failures or at - attempts[-1].delivered_at >= FIRST_WAIT * 3**failures


def open_log(db: sa.Connection) -> tuple[datetime, datetime]:
    """Returns the database's first start, and the time up to which the log has been checked."""
    first_start = checkpoints.setdefault(db, FIRST_START, now())
    since = checkpoints.setdefault(db, CHECKED, first_start - FIRST_LOOK_BACK)
    checkpoints.put(db, OPENED, now())
    return first_start, since
