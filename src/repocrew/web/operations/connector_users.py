"""Finds the agents that a connector's renaming or deletion would leave without it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.github import GitHubError
from repocrew.store import records, repositories, scopes
from repocrew.store.records import Record
from repocrew.triggers.events import Repository
from repocrew.web.operations.viewer import LOOKUP_SECONDS, Viewer

# Agent files live on GitHub, and reading a repository's costs a request.
MAX_REPOSITORIES = 20
MAX_NAMED = 30


@dataclass
class ConnectorUsers:
    connector: Record
    # The handles of stored and locked agents, which do not start without it.
    stopped: set[str] = field(default_factory=set)
    # The handles of other agent files, which fall back to the default connector.
    moved: set[str] = field(default_factory=set)
    has_unread_files: bool = False

    @property
    def warning(self) -> str:
        named = f"name the connector `{self.connector.name}`"
        sentences = [
            self.stopped and f"Agents that {named} do not start without it: {_some(self.stopped)}.",
            self.moved and f"Files that {named} get the default instead: {_some(self.moved)}.",
            self.has_unread_files and "Some repositories' agent files were not checked.",
        ]
        return " ".join(each for each in sentences if isinstance(each, str))

    def is_named_by(self, agent: AgentDefinition) -> bool:
        return (agent.provider or "").lower() in (self.connector.id, self.connector.name.lower())


async def users_of(viewer: Viewer, connector: Record) -> ConnectorUsers:
    """The caller has checked that the viewer may see the connector."""
    users = ConnectorUsers(connector)
    await viewer.db.read(_add_stored_agents, users)
    active = await viewer.db.read(repositories.recently_active, connector.scope)
    read = await asyncio.gather(*(_add_files(viewer, users, r) for r in active[:MAX_REPOSITORIES]))
    users.has_unread_files = read.count(True) < len(active)
    return users


def _add_stored_agents(db: sa.Connection, users: ConnectorUsers) -> None:
    for record in records.of_kind(db, "agent"):
        if not record.spec.get("provider") or users.connector.scope not in scopes.chain_of(
            db, record.scope
        ):
            continue
        if users.is_named_by(AgentDefinition.model_validate(record.spec)):
            users.stopped.add(record.name)


async def _add_files(viewer: Viewer, users: ConnectorUsers, repository: Repository) -> bool:
    """Returns False if GitHub did not give the repository's files."""
    with suppress(GitHubError, TimeoutError):
        crew = await asyncio.wait_for(viewer.services.catalog.current(repository), LOOKUP_SECONDS)
        for member in crew.members:
            if member.path and users.is_named_by(member.definition):
                (users.stopped if member.definition.locked else users.moved).add(member.handle)
        return True
    return False


def _some(handles: set[str]) -> str:
    named = ", ".join(f"`{each}`" for each in sorted(handles)[:MAX_NAMED])
    return f"{named} and {len(handles) - MAX_NAMED} more" if len(handles) > MAX_NAMED else named
