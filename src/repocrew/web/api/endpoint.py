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
    # Called with the viewer, what the path names if it names anything, and what it `takes`.
    operation: Callable[..., Awaitable[BaseModel | None]]
    # The query of a GET, or else the body.
    takes: type[BaseModel] | None = None
    gives: type[BaseModel] | None = None
    # What the operation holds the body's `spec` to.
    spec: type[BaseModel] | None = None
    creates: bool = False

    @property
    def status(self) -> int:
        return 201 if self.creates else 200 if self.gives else 204

    @property
    def names_a_session(self) -> bool:
        return self.path.startswith("/sessions/")

    async def handle(self, request: web.Request) -> web.StreamResponse:
        view = await self.operation(request[VIEWER], *await self.arguments(request))
        if view is None:
            return web.Response(status=self.status)
        return web.json_response(text=view.model_dump_json(), status=self.status)

    async def arguments(self, request: web.Request) -> list[Any]:
        arguments: list[Any] = []
        if named := "/".join(request.match_info.values()):
            arguments.append(_session_id(named) if self.names_a_session else named)
        if self.takes:
            fields = {name: value for name, value in request.query.items() if value}
            if self.method != "GET":
                fields |= await _body(request)
            with validating():
                arguments.append(self.takes.model_validate(fields))
        return arguments

    def amend(self, description: dict[str, Any]) -> None:
        """Adds to its OpenAPI description what the models cannot say."""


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
