"""Finds the agents that a connector's renaming or deletion would leave without it."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.store import records, repositories, scopes
from repocrew.store.records import Record
from repocrew.text.lists import short_list
from repocrew.web.operations.viewer import Viewer

# Agent files live on GitHub, and reading them costs a request for each repository.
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
        named = f"that name the connector `{self.connector.name}`"
        sentences = []
        if self.stopped:
            sentences.append(f"Agents {named} do not start without it: {_listed(self.stopped)}.")
        if self.moved:
            sentences.append(f"Files {named} get the default instead: {_listed(self.moved)}.")
        if self.has_unread_files:
            sentences.append("Some repositories' agent files were not checked.")
        return " ".join(sentences)

    def is_named_by(self, agent: AgentDefinition) -> bool:
        return (agent.provider or "").lower() in (self.connector.id, self.connector.name.lower())


async def users_of(viewer: Viewer, connector: Record) -> ConnectorUsers:
    """The caller has checked that the viewer may see the connector."""
    users = ConnectorUsers(connector)
    await viewer.db.read(_add_stored_agents, users)
    active = await viewer.db.read(repositories.recently_active, connector.scope)
    crews = await viewer.available_crews(active[:MAX_REPOSITORIES])
    users.has_unread_files = len(crews) < len(active)
    for member in (member for crew in crews for member in crew.members):
        if member.path and users.is_named_by(member.definition):
            (users.stopped if member.definition.locked else users.moved).add(member.handle)
    return users


def _add_stored_agents(db: sa.Connection, users: ConnectorUsers) -> None:
    for record in records.of_kind(db, "agent"):
        if not record.spec.get("provider"):
            continue
        is_visible = users.connector.scope in scopes.chain_of(db, record.scope)
        if is_visible and users.is_named_by(AgentDefinition.model_validate(record.spec)):
            users.stopped.add(record.name)


def _listed(handles: set[str]) -> str:
    return short_list((f"`{each}`" for each in sorted(handles)), MAX_NAMED)
