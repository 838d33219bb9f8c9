"""The routes of the API."""

from functools import partial
from typing import Any

from pydantic import BaseModel

from repocrew.agents.definition import AgentDefinition
from repocrew.llm.connector import Connector
from repocrew.settings import Policy
from repocrew.web.api.avatars import UploadEndpoint
from repocrew.web.api.endpoint import Endpoint
from repocrew.web.api.stream import EventStreamEndpoint
from repocrew.web.operations import control, deliveries, memories, sessions, settings, starting
from repocrew.web.operations.agents import AgentView, StoredAgents
from repocrew.web.operations.connectors import ConnectorView, StoredConnectors
from repocrew.web.operations.crew import CrewView, crew_of
from repocrew.web.operations.models import ListQuery, Page
from repocrew.web.operations.records import NewRecord, Records, RecordUpdate, RecordView
from repocrew.web.operations.secrets import Secret, StoredSecrets
from repocrew.web.operations.session_views import SessionView
from repocrew.web.operations.sessions import SessionPage
from repocrew.web.operations.settings import SettingsChange, SettingsView
from repocrew.web.operations.usage import UsageQuery, UsageView, report
from repocrew.web.operations.viewer import Viewer


class AgentPage(Page, frozen=True):
    agents: list[AgentView]


class ConnectorPage(Page, frozen=True):
    connectors: list[ConnectorView]


class SecretPage(Page, frozen=True):
    secrets: list[RecordView]


def _record_endpoints(
    records: type[Records[Any]],
    spec: type[BaseModel],
    view: type[RecordView],
    page_model: type[Page],
) -> list[Endpoint]:
    kind, plural = records.kind, f"{records.kind}s"

    async def page(viewer: Viewer, query: ListQuery) -> Page:
        views, cursor = await records(viewer).page(query)
        return page_model.model_validate({plural: views, "next": cursor})

    collection, member = f"/{plural}", f"/{plural}/{{id}}"
    return [
        Endpoint("GET", collection, f"List stored {plural}", page, ListQuery, page_model),
        Endpoint(
            "POST",
            collection,
            f"Store a new {kind}",
            lambda viewer, new: records(viewer).create(new),
            NewRecord,
            view,
            spec,
            creates=True,
        ),
        Endpoint(
            "GET",
            member,
            f"Read a stored {kind}",
            lambda viewer, id: records(viewer).get(id),
            response_model=view,
        ),
        Endpoint(
            "PUT",
            member,
            f"Replace a stored {kind}",
            lambda viewer, id, update: records(viewer).update(id, update),
            RecordUpdate,
            view,
            spec,
        ),
        Endpoint(
            "DELETE",
            member,
            f"Delete a stored {kind}",
            lambda viewer, id: records(viewer).delete(id),
        ),
    ]


async def _set_avatar(viewer: Viewer, record_id: str, image: bytes | None = None) -> AgentView:
    return await StoredAgents(viewer).set_avatar(record_id, image)


async def _sessions_of(viewer: Viewer, name: str, wanted: sessions.SessionFilter) -> SessionPage:
    repository = await viewer.repository(name, "write")
    query = sessions.SessionQuery(**dict(wanted), scope=f"repo:{repository.full_name}")
    return await sessions.page(viewer, query)


_REPOSITORY = "/repos/{owner}/{repo}"
_SESSION = "/sessions/{id}"
_session_action = partial(Endpoint, "POST", response_model=SessionView)
_change_settings = partial(
    Endpoint,
    path="/settings",
    request_model=SettingsChange,
    response_model=SettingsView,
    spec=Policy,
)

ENDPOINTS = (
    *_record_endpoints(StoredAgents, AgentDefinition, AgentView, AgentPage),
    UploadEndpoint(
        "PUT", "/agents/{id}/avatar", "Upload an avatar", _set_avatar, response_model=AgentView
    ),
    Endpoint(
        "DELETE", "/agents/{id}/avatar", "Remove an avatar", _set_avatar, response_model=AgentView
    ),
    *_record_endpoints(StoredConnectors, Connector, ConnectorView, ConnectorPage),
    *_record_endpoints(StoredSecrets, Secret, RecordView, SecretPage),
    Endpoint(
        "GET", f"{_REPOSITORY}/agents", "List the agents here", crew_of, response_model=CrewView
    ),
    Endpoint(
        "GET",
        f"{_REPOSITORY}/sessions",
        "List a repository's sessions",
        _sessions_of,
        sessions.SessionFilter,
        SessionPage,
    ),
    _session_action(
        f"{_REPOSITORY}/sessions", "Start a session", starting.start, starting.Start, creates=True
    ),
    Endpoint(
        "GET", "/sessions", "List sessions", sessions.page, sessions.SessionQuery, SessionPage
    ),
    Endpoint("GET", _SESSION, "Read a session", sessions.show, response_model=SessionView),
    EventStreamEndpoint(
        "GET",
        f"{_SESSION}/events",
        "Read or follow the transcript",
        sessions.events,
        sessions.EventQuery,
        sessions.TranscriptEvents,
    ),
    _session_action(f"{_SESSION}/approve", "Approve what waits", control.approve, control.Approve),
    _session_action(f"{_SESSION}/reject", "Reject what waits", control.reject, control.Reject),
    _session_action(f"{_SESSION}/cancel", "End a live session", control.cancel),
    _session_action(
        f"{_SESSION}/continue", "Give a new instruction", starting.resume, starting.Instruction
    ),
    _session_action(
        f"{_SESSION}/rerun", "Run it again as a new session", starting.rerun, creates=True
    ),
    Endpoint(
        "GET", "/settings", "Read settings", settings.read, settings.SettingsQuery, SettingsView
    ),
    _change_settings("PATCH", summary="Change some settings", operation=settings.change),
    _change_settings(
        "PUT",
        summary="Replace a scope's settings",
        operation=partial(settings.change, replace=True),
    ),
    Endpoint("GET", "/usage", "Read what was spent", report, UsageQuery, UsageView),
    Endpoint(
        "GET",
        "/deliveries",
        "List deliveries and their decisions",
        deliveries.page,
        deliveries.DeliveryQuery,
        deliveries.DeliveryPage,
    ),
    Endpoint(
        "GET", "/memories", "List notes", memories.page, memories.MemoryQuery, memories.MemoryPage
    ),
    Endpoint("DELETE", "/memories/{id}", "Erase a note", memories.erase),
)
