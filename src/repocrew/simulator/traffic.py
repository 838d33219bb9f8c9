"""Logs the App's requests, slows them, and makes them fail on demand."""

import asyncio
import re
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Any, Self

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, model_validator

from repocrew.simulator.auth import credential, is_app_credential
from repocrew.simulator.errors import ApiError, Json
from repocrew.simulator.gateway import API
from repocrew.simulator.routing import reply

DROP = 0


class Fault(BaseModel):
    method: str | None = None
    path: re.Pattern[str] = re.compile("")
    status: Annotated[int, Field(ge=0, le=599)] | None = None
    message: str | None = None
    errors: list[Any] | None = None
    count: Annotated[int, Field(ge=1)] = 1
    after_write: bool = False
    hold_ms: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.status is None and not self.hold_ms:
            raise ValueError("a fault needs a status or hold_ms")
        if self.status and self.status < 200:
            raise ValueError("the status must be 0, or from 200 to 599")
        return self

    def matches(self, request: web.Request) -> bool:
        paths = (request.path, request.path.removeprefix(API))
        method_matches = (self.method or "*").upper() in ("*", request.method)
        return method_matches and any(map(self.path.search, paths))


@dataclass
class Traffic:
    delay_ms: int
    faults: list[Fault] = field(default_factory=list)
    requests: list[Json] = field(default_factory=list)

    def take_fault(self, request: web.Request) -> Fault | None:
        for index, fault in enumerate(self.faults):
            if fault.matches(request):
                fault.count -= 1
                return fault if fault.count else self.faults.pop(index)
        return None


TRAFFIC = web.AppKey("traffic", Traffic)


@web.middleware
async def log_and_inject_faults(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not is_app_credential(credential(request.headers.get("Authorization", ""))):
        return await handler(request)
    traffic = request.app[TRAFFIC]
    entry: Json = {"method": request.method, "path": request.path, "status": None}
    fault = traffic.take_fault(request)
    is_api = request.path.startswith("/api/")
    if is_api:
        traffic.requests.append(entry)
    # Read now, so that a request whose sender dies while it waits is still carried out.
    await request.read()
    if is_api and traffic.delay_ms:
        await asyncio.sleep(traffic.delay_ms / 1000)
    response = await (_apply_fault(fault, request, handler) if fault else handler(request))
    entry["status"] = DROP if fault and fault.status == DROP else response.status
    return response


async def _apply_fault(fault: Fault, request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request) if fault.after_write else None
    await asyncio.sleep(fault.hold_ms / 1000)
    if fault.status is None:
        return await handler(request) if response is None else response
    if fault.status == DROP:
        if request.transport:
            request.transport.abort()
        return web.Response()
    if fault.message:
        return reply(ApiError(fault.status, fault.message, fault.errors).body, fault.status)
    if fault.status in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        limited = reply({"message": "You have exceeded a secondary rate limit."}, fault.status)
        limited.headers["Retry-After"] = "1"
        return limited
    return reply({"message": f"Simulated fault ({fault.status})"}, fault.status)
