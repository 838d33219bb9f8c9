"""The JSON API under /api/v1, and the public addresses of uploaded avatars."""

from functools import cache

from aiohttp import web

from repocrew.web.api import avatars
from repocrew.web.api.endpoint import PREFIX
from repocrew.web.api.guards import answer_errors_in_json, require_token
from repocrew.web.api.openapi import describe
from repocrew.web.api.routes import ENDPOINTS


def add_to(app: web.Application) -> None:
    description = cache(lambda: describe(ENDPOINTS))

    async def openapi(_: web.Request) -> web.Response:
        return web.json_response(description())

    api = web.Application(middlewares=[answer_errors_in_json, require_token])
    for each in ENDPOINTS:
        api.router.add_route(each.method, each.path, each.handle)
    # The document needs no token: it is the same on every server, and tools fetch it first.
    app.router.add_get(f"{PREFIX}/openapi.json", openapi)
    app.add_subapp(PREFIX, api)
    app.router.add_get("/avatars/{token}", avatars.show)
