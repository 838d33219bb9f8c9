"""What differs between the pages for stored agents, connectors and secrets."""

from collections.abc import Sequence
from typing import Any, ClassVar

from repocrew.web.dashboard import agent_form, connector_form
from repocrew.web.dashboard.forms import COMMAS, Field, Group, Spec
from repocrew.web.operations.agents import StoredAgents
from repocrew.web.operations.connectors import ConnectorView, StoredConnectors
from repocrew.web.operations.readiness import stored_agent_problems
from repocrew.web.operations.records import Records, RecordView
from repocrew.web.operations.secrets import StoredSecrets
from repocrew.web.operations.viewer import Viewer


class Editor:
    records: ClassVar[type[Records[Any]]]
    about: ClassVar[str]
    common_groups: ClassVar[Sequence[Group]]

    def groups(self, record: RecordView | None) -> Sequence[Group]:
        return self.common_groups

    def shown(self, record: RecordView | None) -> Spec:
        """The values of the form's fields, for a stored record or a new one."""
        return record.spec if record else {}

    def stored(self, typed: Spec, record: RecordView | None) -> Spec:
        """The spec that those values stand for."""
        return typed

    async def problems(self, viewer: Viewer, records: Sequence[RecordView]) -> dict[str, list[str]]:
        """What is wrong with each of the records, by id."""
        return {}

    async def removal_warning(self, viewer: Viewer, record: RecordView) -> str:
        """What deleting or renaming the record does to others."""
        return ""

    def deletion_warning(self, record: RecordView) -> str:
        """What deleting it does, and renaming it does not."""
        return ""


class AgentEditor(Editor):
    records = StoredAgents
    about = "A stored agent is defined once, and applies to every repository in its scope."
    common_groups = agent_form.GROUPS

    def shown(self, record: RecordView | None) -> Spec:
        return agent_form.shown(record.spec if record else agent_form.blank())

    def stored(self, typed: Spec, record: RecordView | None) -> Spec:
        return agent_form.stored(typed)

    async def problems(self, viewer: Viewer, records: Sequence[RecordView]) -> dict[str, list[str]]:
        return {each.id: await stored_agent_problems(viewer.services, each.id) for each in records}


class ConnectorEditor(Editor):
    records = StoredConnectors
    about = "A connector is an endpoint that serves models. The nearest default wins."
    common_groups = connector_form.GROUPS

    def groups(self, record: RecordView | None) -> Sequence[Group]:
        if not isinstance(record, ConnectorView):
            return self.common_groups
        endpoint, credentials, *rest = self.common_groups
        removal = connector_form.removal(record.has_api_key, record.header_names)
        return [endpoint, credentials, *removal, *rest]

    def shown(self, record: RecordView | None) -> Spec:
        return record.spec if record else connector_form.blank()

    def stored(self, typed: Spec, record: RecordView | None) -> Spec:
        return connector_form.stored(typed, record if isinstance(record, ConnectorView) else None)

    async def removal_warning(self, viewer: Viewer, record: RecordView) -> str:
        return await StoredConnectors(viewer).removal_warning(record.id)

    def deletion_warning(self, record: RecordView) -> str:
        if not record.spec.get("is_default"):
            return ""
        return "Once it is deleted, agents that name no connector send code to the next default."


class SecretEditor(Editor):
    records = StoredSecrets
    about = "An agent sees only a placeholder. The value is put into requests to its hosts."
    common_groups = (
        Group(
            "Secret",
            "Encrypted, and never shown again.",
            [
                Field("name", "Name", hint="The variable in the sandbox.", required=True),
                Field("value", "Value", "password", "Blank keeps what is stored.", sent_to="hosts"),
            ],
        ),
        Group(
            "Reach",
            "An org or system secret serves no repository until you list some.",
            [
                Field("hosts", "Hosts", "line", "With commas between.", COMMAS, required=True),
                Field("repositories", "Repositories", "line", "Globs such as `OWNER/*`.", COMMAS),
            ],
        ),
    )


EDITORS = {"agents": AgentEditor(), "connectors": ConnectorEditor(), "secrets": SecretEditor()}
