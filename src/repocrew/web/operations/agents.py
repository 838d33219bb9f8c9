"""Stored agents and their avatars."""

import re
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.catalog.connectors import visible_connectors
from repocrew.catalog.crew import resolve_handles
from repocrew.github import GitHubError
from repocrew.store import memories, records, repositories
from repocrew.store.records import Avatar, Record
from repocrew.triggers.events import Repository
from repocrew.web.operations.errors import Forbidden, Invalid
from repocrew.web.operations.records import RecordDraft, Records, RecordView, SaveContext
from repocrew.web.operations.viewer import Scope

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


class StoredAgents(Records[AgentView]):
    kind = "agent"

    async def set_avatar(self, record_id: str, image: bytes | None) -> AgentView:
        """Stores the image as the avatar. None removes the uploaded avatar."""
        await self._authorized(record_id)
        avatar = None if image is None else _avatar(image)

        def store(db: sa.Connection) -> AgentView:
            record = self._stored(db, record_id)
            records.set_avatar(db, record_id, avatar)
            return self._views(db, [record])[0]

        return await self._db.write(store)

    def _changed(self, db: sa.Connection, *versions: Record) -> None:
        if any((each.spec.get("triggers") or {}).get("schedule") for each in versions):
            self._viewer.queues.read_schedules(db, versions[0].scope)

    async def _renamed(self, old: Record, new: Record) -> None:
        """Notes are kept by handle, so they move to the new handle."""
        ids = await self._db.read(memories.repositories_with_notes, old.scope, old.name)
        for repository in await self._db.read(repositories.with_ids, ids):
            if await self._owns_notes(repository, old):
                await self._db.write(memories.rename_agent, repository.id, old.name, new.name)

    async def _owns_notes(self, repository: Repository, old: Record) -> bool:
        """Returns False if another agent had the old handle here, or has the new one."""
        catalog = self._viewer.services.catalog
        with suppress(GitHubError):
            members = (await catalog.current(repository)).members
            namesakes = [each for each in members if each.handle == old.name]
            [winner] = resolve_handles([catalog.stored_member(old, ()), *namesakes])
            return winner.id == old.id and any(each.id == old.id for each in members)
        return True

    async def _authorized(self, record_id: str) -> tuple[Record, Scope]:
        if record_id.startswith(("file:", "shared:")):
            raise Forbidden("That agent is a file, and is read-only here. Edit it in git.")
        return await super()._authorized(record_id)

    async def _app_slug(self) -> str:
        return (await self._viewer.services.github.identity()).slug

    def _draft(self, spec: dict[str, Any], ctx: SaveContext) -> RecordDraft:
        if ctx.scope.level == "repo" and not ctx.policy.allow_repo_agents:
            raise Forbidden("allow_repo_agents is off here.")
        agent = AgentDefinition.from_spec(spec, ctx.app_slug)
        # An earlier release stored any text here, and such an agent must still save.
        is_new = agent.avatar != (ctx.old.spec.get("avatar") if ctx.old else None)
        if agent.avatar and is_new and not is_web_address(agent.avatar):
            raise Invalid.at("avatar", "It must be an http or https URL.")
        connectors = ctx.services.connectors
        visible = visible_connectors(ctx.db, ctx.scope.chain, ctx.policy)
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
