"""Binds an operation to a route. One declaration both serves and documents it."""

from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic import BaseModel
from pydantic_core import from_json

from repocrew.web.api.guards import VIEWER
from repocrew.web.operations.errors import Invalid, Missing, validating

PREFIX = "/api/v1"


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    summary: str
    # It is called with the viewer, then the path's id or name, then the validated request.
    operation: Callable[..., Awaitable[BaseModel | None]]
    # This validates the query of a GET, or the body of any other method.
    request_model: type[BaseModel] | None = None
    response_model: type[BaseModel] | None = None
    # The operation validates the body's `spec` with this, so it is only documented here.
    spec: type[BaseModel] | None = None
    creates: bool = False

    @property
    def status(self) -> int:
        return 201 if self.creates else 200 if self.response_model else 204

    @property
    def has_session_id(self) -> bool:
        return self.path.startswith("/sessions/")

    async def handle(self, request: web.Request) -> web.StreamResponse:
        view = await self.operation(request[VIEWER], *await self.arguments(request))
        if view is None:
            return web.Response(status=self.status)
        return web.json_response(text=view.model_dump_json(), status=self.status)

    async def arguments(self, request: web.Request) -> list[Any]:
        arguments: list[Any] = []
        if named := "/".join(request.match_info.values()):
            arguments.append(_session_id(named) if self.has_session_id else named)
        if self.request_model:
            fields = {name: value for name, value in request.query.items() if value}
            if self.method != "GET":
                fields |= await _body(request)
            with validating():
                arguments.append(self.request_model.model_validate(fields))
        return arguments

    def extend_openapi(self, description: dict[str, Any]) -> None:
        """Adds what the models cannot express to the endpoint's OpenAPI description."""


def _session_id(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise Missing("There is no such session.")
    return int(text)


async def _body(request: web.Request) -> dict[str, Any]:
    raw = (await request.read()).removeprefix(BOM_UTF8).strip()
    try:
        body = from_json(raw or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise Invalid.at("body", f"It is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise Invalid.at("body", "It must be a JSON object.")
    return body
