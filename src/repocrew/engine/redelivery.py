"""Asks GitHub to redeliver the webhooks that we missed, since it never retries one itself."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from repocrew.engine.delivery_log import DeliveryLog
from repocrew.github import DeliveryAttempt, GitHub, NotFound, Refused, Unavailable
from repocrew.store.database import DatabaseUnavailable

log = logging.getLogger(__name__)

FIRST_WAIT = timedelta(seconds=2)
# These statuses reject the delivery itself, so no restart or setting will change them.
REFUSALS = {400, 413, 415, 422}

SOON_SECONDS = 1
FOLLOW_UP_SECONDS = 20
INTERVAL_SECONDS = 300


class Redelivery:
    """Several nodes may do this at once: a delivery that comes twice is stored once."""

    def __init__(self, delivery_log: DeliveryLog, github: GitHub) -> None:
        self._delivery_log = delivery_log
        self._github = github
        self._missed_one = asyncio.Event()
        self._is_starting = True
        self._pause = 0

    def note_missed(self) -> None:
        self._delivery_log.cannot_store = True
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
        scan = await self._delivery_log.scan()
        still_missing = []
        for attempts in scan.missing:
            if not is_recoverable(attempts, scan.first_start):
                continue
            is_time = self._is_starting or is_due(attempts, scan.began)
            if not is_time or await self._request_redelivery(attempts[-1]):
                still_missing.append(attempts[0].delivered_at)
        self._is_starting = False
        await self._delivery_log.mark_checked(scan, *still_missing)

    async def _request_redelivery(self, attempt: DeliveryAttempt) -> bool:
        try:
            await self._github.redeliver(attempt.id)
        except (Refused, NotFound) as error:
            log.warning("GitHub will not send delivery %s again: %s", attempt.guid, error)
            return False
        log.info("Asked GitHub again for delivery %s", attempt.guid)
        self._pause = FOLLOW_UP_SECONDS
        return True


def is_recoverable(attempts: Sequence[DeliveryAttempt], first_start: datetime) -> bool:
    """Whether to ask again for a delivery that is not stored."""
    first, *again = attempts
    if first.redelivery or any(each.succeeded for each in again):
        # An earlier check has dealt with it, or it goes to a server that is not ours.
        return False
    if first.succeeded and first.delivered_at <= first_start:
        # Another database stored it. After our first start, only a relay could have answered.
        return False
    return not any(each.status_code in REFUSALS for each in again)


def is_due(attempts: Sequence[DeliveryAttempt], at: datetime) -> bool:
    """The wait trebles with each failure, so the window holds a dozen tries."""
    failures = min(len(attempts) - 1, 20)
    return not failures or at - attempts[-1].delivered_at >= FIRST_WAIT * 3**failures
