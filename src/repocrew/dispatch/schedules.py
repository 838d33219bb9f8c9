"""Keeps the stored schedules in step with the agents, and turns due ones into deliveries."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from repocrew.catalog import Crew, Member
from repocrew.catalog.policies import policy_at, policy_of
from repocrew.github import NotFound, Refused
from repocrew.services import Services
from repocrew.settings import Policy
from repocrew.store import repositories, schedules
from repocrew.store.database import now
from repocrew.store.deliveries import Delivery
from repocrew.store.schedules import Schedule
from repocrew.store.scopes import SYSTEM
from repocrew.text.digest import digest
from repocrew.triggers.events import Event, Repository

log = logging.getLogger(__name__)

# A run that starts more than this late counts as making up for a missed one.
ON_TIME = timedelta(minutes=5)
READ_AT_ONCE = 8


async def read_schedules(services: Services, repository: Repository) -> Crew:
    """Loads the repository's agents, and stores their schedules."""
    read_at = now()
    # A change to the shared agents may have been delivered to another node.
    await services.catalog.shared.refresh_owner(repository.owner)
    crew = await services.catalog.current(repository)
    wanted = [_schedule_of(member, repository) for member in crew.scheduled]
    await services.db.write(schedules.replace, repository.id, wanted, read_at)
    return crew


def _schedule_of(member: Member, repository: Repository) -> Schedule:
    timetable = member.definition.triggers.timetable(repository.full_name, member.handle)
    return Schedule(
        repository_id=repository.id,
        agent=member.handle,
        lines=timetable.lines,
        timezone=timetable.timezone,
        version=digest(member.definition.model_dump(mode="json", exclude_defaults=True)),
        next_run_at=timetable.next_after(now()),
    )


async def read_schedules_in(services: Services, scope: str) -> None:
    """Reads every repository of a scope, whether or not it has ever sent an event."""
    await _read_each(services, await _installed_in(services, scope))


async def read_new_repositories(services: Services) -> None:
    """Reads repositories whose installation is older than the database, or was never delivered."""
    found = await _installed_in(services, SYSTEM)
    new = await services.db.read(schedules.never_read, [each.id for each in found])
    await _read_each(services, [each for each in found if each.id in new])


async def _read_each(services: Services, found: Sequence[Repository]) -> None:
    for start in range(0, len(found), READ_AT_ONCE):
        batch = found[start : start + READ_AT_ONCE]
        await asyncio.gather(*(_remember_and_read(services, each) for each in batch))


async def _remember_and_read(services: Services, repository: Repository) -> None:
    await services.db.write(repositories.remember, repository)
    try:
        await read_schedules(services, repository)
    except (Refused, NotFound) as error:
        log.warning("The schedules of %s were not read: %s", repository.full_name, error)


async def _installed_in(services: Services, scope: str) -> list[Repository]:
    db, github = services.db, services.github
    level, _, name = scope.partition(":")
    if level == "repo":
        known = await db.read(repositories.get, int(name))
        is_installed = await db.read(repositories.is_installed, int(name))
        return [known] if known and is_installed else []
    policy = await db.read(policy_at, services.catalog.environment, [SYSTEM])
    found = []
    for each in await github.installations():
        if each.suspended_at or name not in ("", each.owner.lower()):
            continue
        try:
            found += await github.repositories(each.id) if policy.admits(each.owner) else []
        except (Refused, NotFound) as error:
            log.warning("The repositories of %s were not listed: %s", each.owner, error)
    return [Repository.model_validate(each.model_dump()) for each in found]


def take_due(
    db: sa.Connection, environment: Policy, repository_id: int, moment: datetime
) -> Iterator[Delivery]:
    """Moves each due schedule past `moment`. Several missed runs yield only one delivery."""
    repositories.lock(db, repository_id)
    repository = repositories.get(db, repository_id)
    assert repository
    policy = policy_of(db, environment, repository)
    shortest = timedelta(minutes=policy.min_schedule_minutes)
    for each in schedules.of_repository(db, repository_id).values():
        if each.next_run_at > moment:
            continue
        is_on_time = moment - each.next_run_at < ON_TIME
        run_at = each.next_run_at if is_on_time else moment.replace(second=0, microsecond=0)
        is_too_soon = each.last_run_at is not None and run_at - each.last_run_at < shortest
        fires = policy.enabled and not (each.is_stopped or is_too_soon)
        schedules.update(
            db,
            repository_id,
            each.agent,
            next_run_at=each.timetable.next_after(moment),
            last_run_at=run_at if fires else each.last_run_at,
        )
        if fires:
            yield _delivery(repository, each.agent, run_at)


def _delivery(repository: Repository, agent: str, run_at: datetime) -> Delivery:
    return Delivery(
        id=f"schedule-{repository.id}-{agent}-{run_at.isoformat()}",
        name="schedule",
        action=agent,
        content=Event(kind="scheduled", actor="", at=run_at, repository=repository, subject=agent),
        received_at=now(),
    )
