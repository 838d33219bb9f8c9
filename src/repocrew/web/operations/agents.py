"""Stored agents, their avatars, and all the agents that apply to a repository."""

import re
from typing import Any

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import describe
from repocrew.catalog import Member
from repocrew.catalog.connectors import visible_connectors
from repocrew.store import records
from repocrew.store.records import Avatar
from repocrew.store.scopes import Record
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.models import View
from repocrew.web.operations.records import RecordDraft, Records, RecordView, Saving
from repocrew.web.operations.viewer import Scope, Viewer

MAX_AVATAR_BYTES = 1_000_000
AVATAR_TOO_LARGE = "The image must be under 1 MB."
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
    can_start: bool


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


def _avatar(image: bytes) -> Avatar:
    if len(image) >= MAX_AVATAR_BYTES:
        raise Invalid.at("avatar", AVATAR_TOO_LARGE)
    for media_type, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, image):
            return Avatar(media_type, image)
    raise Invalid.at("avatar", "The image must be a PNG, JPEG, GIF or WebP file.")


async def crew_of(viewer: Viewer, full_name: str) -> CrewView:
    repository = await viewer.repository(full_name, "write", fresh=True)
    crew = await viewer.services.catalog.current(repository)
    uploaded = await viewer.db.read(records.avatar_paths, [each.id for each in crew.members])
    return CrewView(
        repository=repository.full_name,
        commit=crew.commit,
        paused=not crew.policy.enabled,
        agents=[_member_view(each, uploaded.get(each.id)) for each in crew.members],
        instruction_files=list(crew.instruction_files),
        warnings=[str(each) for each in crew.files.warnings],
    )


def _member_view(member: Member, avatar_path: str | None) -> MemberView:
    errors = (*member.errors, *member.harmless_errors)
    fields = describe(member.definition, member.path, errors, member.warnings, member.shadows)
    if avatar_path and not (member.definition.avatar or "").endswith(avatar_path):
        # Without REPOCREW_PUBLIC_URL, the upload has only its path on this server.
        fields["avatar"] = avatar_path
    return MemberView(**fields, id=member.id, source=member.source, can_start=member.can_start)
