"""Handles the deliveries that change where the App is installed, or which agents exist there."""

from dataclasses import dataclass

from repocrew.catalog.lookup import find_repository
from repocrew.dispatch.schedules import read_schedules
from repocrew.services import Services
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.scheduler import Scheduler
from repocrew.store import repositories, schedules, sessions
from repocrew.triggers.events import AccessChange, Event, Repository


@dataclass(frozen=True)
class InstallationUpdater:
    """Each public method returns the delivery's outcome."""

    services: Services
    lifecycle: Lifecycle
    scheduler: Scheduler

    async def change_access(self, change: AccessChange) -> str:
        db = self.services.db
        # A transferred repository may belong to another installation by now.
        installed = await db.read(repositories.ids_of_installation, change.installation_id)
        lost = [
            each for each in installed if change.uninstalled or each in change.removed_repositories
        ]
        await db.write(repositories.mark_uninstalled, lost)
        await db.write(schedules.remove, lost)
        for repository_id in lost:
            for session in reversed(await db.read(sessions.live, repository_id)):
                await db.write(self.lifecycle.cancel, session.id, "The App was uninstalled.")
        if change.owner:
            await self.services.catalog.shared.reload(change.owner)
        if change.installed and change.owner:
            await db.write(self.scheduler.read_schedules, f"org:{change.owner}")
        for name in change.added_repositories:
            if added := await find_repository(self.services.github, db, name):
                await self._read_schedules(added)
        return "The installation changed."

    async def handle_push(self, event: Event) -> str:
        if event.kind == "pushed":
            await self._read_schedules(event.repository)
            return "The schedules were read again."
        owner, shared = event.repository.owner, self.services.catalog.shared
        before = await shared.of(owner)
        await shared.reload(owner)
        if any(each.definition.triggers.schedule for each in (*before, *await shared.of(owner))):
            await self.services.db.write(self.scheduler.read_schedules, f"org:{owner}")
        else:
            await self._read_schedules(event.repository)
        return "The shared agents were read again."

    async def _read_schedules(self, repository: Repository) -> None:
        """This also runs during a pause, so that schedules are current when the pause ends."""
        if (await self.services.catalog.policy(repository)).admits(repository.owner):
            await read_schedules(self.services, repository)
