"""Forgets what is older than each scope's `retention_days`."""

import logging
from datetime import datetime, timedelta

import sqlalchemy as sa

from repocrew.catalog.policies import policy_at
from repocrew.engine.delivery_log import REDELIVERY_WINDOW
from repocrew.github import GitHubError, NoAccess, NotFound
from repocrew.services import Services
from repocrew.settings import Policy
from repocrew.store import expiry, repositories
from repocrew.store.database import now
from repocrew.store.scopes import SYSTEM

log = logging.getLogger(__name__)

# While GitHub can send a delivery again, its id is what keeps it from running twice.
DELIVERY_IDS_KEPT = REDELIVERY_WINDOW + timedelta(days=1)
# This is longer than any data's age, but does not overflow a date.
MOST_DAYS = 100_000


async def apply_retention(services: Services) -> None:
    db = services.db
    # A lower scope can only shorten the time, so each scope is swept with no regard to the others.
    for scope, days in await db.read(_periods, services.catalog.environment):
        before = now() - timedelta(days=min(days, MOST_DAYS))
        for remove, limit in (
            (expiry.remove_deliveries, min(before, now() - DELIVERY_IDS_KEPT)),
            (expiry.empty_deliveries, before),
            (expiry.remove_sessionless_writes, before),
        ):
            while await db.write(remove, scope, limit):
                pass
        for repository_id in await db.read(expiry.repositories_with_sessions, scope, before):
            await _remove_sessions(services, repository_id, before)
    await db.write(expiry.remove_unused_reasons, now() - timedelta(days=1))


async def _remove_sessions(services: Services, repository_id: int, before: datetime) -> None:
    repository = await services.db.read(repositories.get, repository_id)
    assert repository
    try:
        open_pulls = await services.repo(repository).pulls.open_numbers()
    except (NoAccess, NotFound):
        open_pulls = set()
    except GitHubError as error:
        log.warning("Old sessions of repository %d are kept for now: %s", repository_id, error)
        return
    while await services.db.write(expiry.remove_sessions, repository_id, before, open_pulls):
        pass


def _periods(db: sa.Connection, environment: Policy) -> list[tuple[str, int]]:
    periods = []
    for scope in dict.fromkeys([SYSTEM, *expiry.scopes_with(db, "retention_days")]):
        policy = policy_at(db, environment, list(dict.fromkeys([SYSTEM, scope])))
        if policy.retention_days:
            periods.append((scope, policy.retention_days))
    return periods
