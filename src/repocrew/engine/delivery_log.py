"""Compares the App's delivery log on GitHub with the deliveries that we have stored."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from repocrew.github import DeliveryAttempt, GitHub
from repocrew.store import checkpoints, deliveries
from repocrew.store.database import Database, now
from repocrew.store.expiry import BATCH

# Enterprise Server keeps deliveries this long, and github.com for three days.
REDELIVERY_WINDOW = timedelta(days=7)
# Entries reach the log late, and GitHub's clock may differ from ours.
OVERLAP = timedelta(minutes=10)
FIRST_LOOK_BACK = timedelta(hours=1)

FIRST_START, OPENED, CHECKED = "first start", "delivery log opened", "delivery log checked"


@dataclass(frozen=True)
class Scan:
    """One reading of the log, from `since` until `began`."""

    first_start: datetime
    since: datetime
    began: datetime
    # The attempts at each delivery that is not stored. Both levels are sorted oldest first.
    missing: list[list[DeliveryAttempt]]


class DeliveryLog:
    def __init__(self, db: Database, github: GitHub) -> None:
        # It is set when a delivery cannot be stored, and cleared by the next scan's write.
        self.cannot_store = False
        self._db = db
        self._github = github

    async def record_first_start(self) -> None:
        await self._db.write(_open)

    async def scan(self) -> Scan:
        # This is a write, so nothing is asked of GitHub while the database could not store it.
        first_start, since = await self._db.write(_open)
        self.cannot_store = False
        return Scan(first_start, since, now(), await self._missing(since))

    async def mark_checked(self, scan: Scan, *still_missing: datetime) -> None:
        """The next scan starts where this one ended, or at the oldest delivery still missing."""
        checked = min([scan.began - OVERLAP, *still_missing])
        await self._db.write(checkpoints.put, CHECKED, max(scan.since, checked))

    async def _missing(self, since: datetime) -> list[list[DeliveryAttempt]]:
        missing: dict[str, list[DeliveryAttempt]] = defaultdict(list)
        batch: list[DeliveryAttempt] = []

        async def check_batch() -> None:
            stored = await self._db.read(deliveries.known, [each.guid for each in batch])
            for attempt in batch:
                if attempt.guid not in stored:
                    missing[attempt.guid].insert(0, attempt)
            batch.clear()

        async for attempt in self._github.deliveries(max(since, now() - REDELIVERY_WINDOW)):
            batch.append(attempt)
            if len(batch) == BATCH:
                await check_batch()
        await check_batch()
        return sorted(missing.values(), key=lambda each: (each[0].delivered_at, each[0].id))


def _open(db: sa.Connection) -> tuple[datetime, datetime]:
    """Returns the database's first start, and the time up to which the log has been checked."""
    first_start = checkpoints.setdefault(db, FIRST_START, now())
    since = checkpoints.setdefault(db, CHECKED, first_start - FIRST_LOOK_BACK)
    checkpoints.put(db, OPENED, now())
    return first_start, since
