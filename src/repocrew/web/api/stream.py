"""A transcript as server-sent events."""

import json
from contextlib import aclosing, suppress
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from repocrew.store.database import DatabaseUnavailable
from repocrew.web.api.endpoint import Endpoint
from repocrew.web.api.guards import VIEWER
from repocrew.web.operations import sessions
from repocrew.web.operations.errors import Missing, validating

EVENT_STREAM = "text/event-stream"
_HEADERS = {"Content-Type": EVENT_STREAM, "Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class EventStreamEndpoint(Endpoint):
    """Answers with a stream, unless the client accepts only JSON."""

    async def handle(self, request: web.Request) -> web.StreamResponse:
        accepted = request.headers.get("Accept", "")
        if "application/json" in accepted and EVENT_STREAM not in accepted:
            return await super().handle(request)
        session_id, query = await self.arguments(request)
        if last := request.headers.get("Last-Event-ID"):
            with validating():
                query = sessions.EventQuery.model_validate({"after": last})
        viewer = request[VIEWER]
        await sessions.visible(viewer, session_id)
        response = web.StreamResponse(headers=_HEADERS)
        await response.prepare(request)
        # It is too late for a status. A stream without `end` tells the client to ask again.
        with suppress(ConnectionError, DatabaseUnavailable, Missing):
            async with aclosing(sessions.follow(viewer, session_id, query)) as changes:
                async for update in changes:
                    for event in update.events:
                        await response.write(_message("step", event, f"id: {event.sequence}\n"))
                    name = "end" if update.session.state == "completed" else "state"
                    await response.write(_message(name, update.session))
        return response

    def extend_openapi(self, description: dict[str, Any]) -> None:
        description["responses"]["200"]["content"][EVENT_STREAM] = {"schema": {"type": "string"}}


def _message(name: str, view: BaseModel, id_line: str = "") -> bytes:
    # The JSON is ASCII, since some clients also break lines at Unicode's separators.
    return f"{id_line}event: {name}\ndata: {json.dumps(view.model_dump(mode='json'))}\n\n".encode()
