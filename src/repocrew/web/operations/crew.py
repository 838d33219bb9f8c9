"""All the agents that apply to a repository, and whether each can start."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import sqlalchemy as sa

from repocrew.agents.files import describe
from repocrew.agents.next_run import interval_warning, next_run
from repocrew.catalog import Crew, Member
from repocrew.services import Services
from repocrew.store import records, schedules
from repocrew.store.schedules import MAX_FAILURES, Schedule
from repocrew.store.scopes import scopes_of
from repocrew.triggers.events import Repository
from repocrew.web.operations.models import View
from repocrew.web.operations.readiness import Readiness, repository_obstacles
from repocrew.web.operations.viewer import Viewer

SCHEDULE_STOPPED = (
    f"Its schedule has stopped after {MAX_FAILURES} failed runs in a row. To start it again, "
    "change the agent, rerun its last session, or comment `/crew resume` on its report issue."
)


class MemberView(View, frozen=True, extra="allow"):
    """An agent that applies to a repository, with every field of its spec and `tools` resolved."""

    id: str
    source: str
    """`repo`, `file`, `org`, `shared` or `system`."""
    handle: str
    path: str | None
    errors: list[str]
    warnings: list[str]
    shadows: list[str]
    obstacles: list[str]
    """Why it cannot start now, apart from its errors: a pause or a missing model, say."""
    can_start: bool
    next_run: datetime | None
    """When its schedule fires next. Null if it has no schedule, or the schedule cannot fire."""
    schedule_stopped: bool
    """Whether its schedule has stopped, after failing again and again."""


class CrewView(View, frozen=True):
    repository: str
    commit: str | None
    """The default branch's commit at which the files were read."""
    paused: bool
    agents: list[MemberView]
    instruction_files: list[str]
    warnings: list[str]


async def crew_of(viewer: Viewer, full_name: str) -> CrewView:
    repository = await viewer.installed_repository(full_name)
    crew = await viewer.services.catalog.current(repository)
    state = await viewer.db.read(_RepositoryState.read, viewer.services, repository, crew)
    return CrewView(
        repository=repository.full_name,
        commit=crew.commit,
        paused=not crew.policy.enabled,
        agents=[await _member_view(each, state) for each in crew.members],
        instruction_files=list(crew.instruction_files),
        warnings=[str(each) for each in crew.files.warnings],
    )


@dataclass(frozen=True)
class _RepositoryState:
    full_name: str
    readiness: Readiness
    obstacles: list[str]
    avatar_paths: dict[str, str]
    schedules: dict[str, Schedule]

    @classmethod
    def read(
        cls, db: sa.Connection, services: Services, repository: Repository, crew: Crew
    ) -> Self:
        return cls(
            repository.full_name,
            Readiness.at(db, services, scopes_of(repository)),
            list(repository_obstacles(db, services.catalog.environment, repository)),
            records.avatar_paths(db, [each.id for each in crew.members]),
            schedules.of_repository(db, repository.id),
        )


async def _member_view(member: Member, state: _RepositoryState) -> MemberView:
    agent, policy = member.definition, state.readiness.policy
    schedule = state.schedules.get(member.handle)
    is_stopped = bool(schedule and schedule.is_stopped)
    last_run = schedule.last_run_at if schedule else None
    next_time = next_run(agent, state.full_name, policy.min_schedule_minutes, last_run)

    errors = (*member.errors, *member.harmless_errors)
    obstacles = [*state.obstacles, *state.readiness.obstacles(agent)]
    warnings = [*member.warnings, *await state.readiness.budget_warnings(agent)]
    if too_often := interval_warning(agent, policy.min_schedule_minutes):
        warnings.append(too_often)
    if is_stopped:
        warnings.append(SCHEDULE_STOPPED)

    fields = describe(agent, member.path, errors, warnings, member.shadows)
    uploaded = state.avatar_paths.get(member.id)
    if uploaded and not (agent.avatar or "").endswith(uploaded):
        # Without REPOCREW_PUBLIC_URL, the upload has only its path on this server.
        fields["avatar"] = uploaded
    return MemberView(
        **fields,
        id=member.id,
        source=member.source,
        obstacles=obstacles,
        can_start=member.can_start and not obstacles,
        next_run=next_time if policy.enabled and member.can_start and not is_stopped else None,
        schedule_stopped=is_stopped,
    )
