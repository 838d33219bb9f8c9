"""Stored agents, their avatars, and all the agents that apply to a repository."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import describe
from repocrew.agents.next_run import interval_warning, next_run
from repocrew.catalog import Crew, Member
from repocrew.catalog.connectors import visible_connectors
from repocrew.catalog.crew import settle
from repocrew.github import GitHubError
from repocrew.store import memories, records, repositories, schedules
from repocrew.store.records import Avatar, Record
from repocrew.store.schedules import MAX_FAILURES, Schedule
from repocrew.store.scopes import scopes_of
from repocrew.triggers.events import Repository
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.models import View
from repocrew.web.operations.readiness import Readiness, repository_obstacles, stored_agent_problems
from repocrew.web.operations.records import RecordDraft, Records, RecordView, Saving
from repocrew.web.operations.viewer import Scope, Viewer

SCHEDULE_STOPPED = (
    f"Its schedule has stopped after {MAX_FAILURES} failed runs in a row. To start it again, "
    "change the agent, rerun its last session, or comment `/crew resume` on its report issue."
)
MAX_AVATAR_BYTES = 1_000_000
AVATAR_TOO_LARGE = "The image must be under 1 MB."
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#]+(?:[/?#].*)?", re.IGNORECASE)
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class AgentView(RecordView, frozen=True):
    handle: str
    avatar_url: str | None
    """The uploaded avatar's path on this server, or else the spec's URL."""


class MemberView(View, frozen=True, extra="allow"):
    """It also has every field of an agent's spec, with `tools` resolved."""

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
    """When its schedule fires next. Null if it has none, or that cannot fire."""
    schedule_stopped: bool
    """Whether its schedule has stopped, after failing again and again."""


class CrewView(View, frozen=True):
    repository: str
    commit: str | None
    """Of the default branch, at which the files were read."""
    paused: bool
    agents: list[MemberView]
    instruction_files: list[str]
    warnings: list[str]


class StoredAgents(Records[AgentView]):
    kind = "agent"

    async def set_avatar(self, record_id: str, image: bytes | None) -> AgentView:
        """None removes the uploaded one."""
        await self._own(record_id)
        avatar = None if image is None else _avatar(image)

        def store(db: sa.Connection) -> AgentView:
            record = self._stored(db, record_id)
            records.set_avatar(db, record_id, avatar)
            return self._views(db, [record])[0]

        return await self._db.write(store)

    async def problems(self, agents: Sequence[RecordView]) -> dict[str, list[str]]:
        """For agents that the viewer has been given: what is wrong with each, by id."""
        services = self._viewer.services
        return await self._db.read(
            lambda db: {each.id: stored_agent_problems(db, services, each.id) for each in agents}
        )

    def _changed(self, db: sa.Connection, *versions: Record) -> None:
        if any((each.spec.get("triggers") or {}).get("schedule") for each in versions):
            self._viewer.queues.read_schedules(db, versions[0].scope)

    async def _renamed(self, old: Record, new: Record) -> None:
        """Notes are kept by handle, so they move to the new one."""
        ids = await self._db.read(memories.repositories_with_notes, old.scope, old.name)
        for repository in await self._db.read(repositories.with_ids, ids):
            if await self._owns_notes(repository, old):
                await self._db.write(memories.rename_agent, repository.id, old.name, new.name)

    async def _owns_notes(self, repository: Repository, old: Record) -> bool:
        """Where another agent had the old handle, or has the new one, the notes stay."""
        catalog = self._viewer.services.catalog
        with suppress(GitHubError):
            members = (await catalog.current(repository)).members
            rivals = [each for each in members if each.handle == old.name]
            [winner] = settle([catalog.stored_member(old, ()), *rivals])
            return winner.id == old.id and any(each.id == old.id for each in members)
        return True

    async def _own(self, record_id: str) -> tuple[Record, Scope]:
        if record_id.startswith(("file:", "shared:")):
            raise Forbidden("That agent is a file, and is read-only here. Edit it in git.")
        return await super()._own(record_id)

    async def _app_slug(self) -> str:
        return (await self._viewer.services.github.identity()).slug

    def _draft(self, spec: dict[str, Any], saving: Saving) -> RecordDraft:
        if saving.scope.level == "repo" and not saving.policy.allow_repo_agents:
            raise Forbidden("allow_repo_agents is off here.")
        agent = AgentDefinition.from_spec(spec, saving.app_slug)
        # An earlier release stored any text here, and such an agent must still save.
        is_new = agent.avatar != (saving.old.spec.get("avatar") if saving.old else None)
        if agent.avatar and is_new and not is_web_address(agent.avatar):
            raise Invalid.at("avatar", "It must be an http or https URL.")
        connectors = saving.services.connectors
        visible = visible_connectors(saving.db, saving.scope.chain, saving.policy)
        if problem := connectors.provider_problem(agent, visible):
            raise Invalid.at("provider", problem)
        if problem := connectors.model_problem(agent, visible):
            raise Invalid.at("model", problem)
        return RecordDraft(agent.handle, agent.to_spec())

    def _view(self, db: sa.Connection, record: Record, common: dict[str, Any]) -> AgentView:
        avatar_url = records.avatar_paths(db, [record.id]).get(record.id, record.spec.get("avatar"))
        return AgentView(**common, handle=record.name, avatar_url=avatar_url)


def is_web_address(text: str) -> bool:
    return bool(_WEB_ADDRESS.fullmatch(text))


def _avatar(image: bytes) -> Avatar:
    if len(image) >= MAX_AVATAR_BYTES:
        raise Invalid.at("avatar", AVATAR_TOO_LARGE)
    for media_type, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, image):
            return Avatar(media_type, image)
    raise Invalid.at("avatar", "The image must be a PNG, JPEG, GIF or WebP file.")


async def crew_of(viewer: Viewer, full_name: str) -> CrewView:
    repository = await viewer.installed_repository(full_name)
    crew = await viewer.services.catalog.current(repository)
    return CrewView(
        repository=repository.full_name,
        commit=crew.commit,
        paused=not crew.policy.enabled,
        agents=await viewer.db.read(_member_views, viewer, repository, crew),
        instruction_files=list(crew.instruction_files),
        warnings=[str(each) for each in crew.files.warnings],
    )


def _member_views(
    db: sa.Connection, viewer: Viewer, repository: Repository, crew: Crew
) -> list[MemberView]:
    services = viewer.services
    uploaded = records.avatar_paths(db, [each.id for each in crew.members])
    readiness = Readiness.at(db, services, scopes_of(repository))
    for_all = list(repository_obstacles(db, services.catalog.environment, repository))
    stored = schedules.of_repository(db, repository.id)
    return [
        _member_view(m, uploaded.get(m.id), readiness, for_all, repository, stored.get(m.handle))
        for m in crew.members
    ]


def _member_view(
    member: Member,
    avatar_path: str | None,
    readiness: Readiness,
    obstacles: list[str],
    repository: Repository,
    schedule: Schedule | None,
) -> MemberView:
    agent = member.definition
    errors = (*member.errors, *member.harmless_errors)
    policy, is_stopped = readiness.policy, bool(schedule and schedule.is_stopped)
    about_schedule = interval_warning(agent, policy.min_schedule_minutes)
    warnings = [*member.warnings, *readiness.budget_warnings(agent)]
    warnings += filter(None, [about_schedule, SCHEDULE_STOPPED if is_stopped else None])
    last_run = schedule.last_run_at if schedule else None
    next_time = next_run(agent, repository.full_name, policy.min_schedule_minutes, last_run)
    fields = describe(agent, member.path, errors, warnings, member.shadows)
    if avatar_path and not (agent.avatar or "").endswith(avatar_path):
        # Without REPOCREW_PUBLIC_URL, the upload has only its path on this server.
        fields["avatar"] = avatar_path
    obstacles = [*obstacles, *readiness.obstacles(agent)]
    return MemberView(
        **fields,
        id=member.id,
        source=member.source,
        obstacles=obstacles,
        can_start=member.can_start and not obstacles,
        next_run=next_time if policy.enabled and member.can_start and not is_stopped else None,
        schedule_stopped=is_stopped,
    )
