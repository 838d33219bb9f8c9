"""The dashboard: pages rendered on the server from `operations`, which decide all access."""

from aiohttp import web

from repocrew.web.dashboard import (
    activity,
    memory,
    records,
    rendering,
    repositories,
    sessions,
    settings,
    sign_in,
)


def add_to(app: web.Application) -> None:
    rendering.set_up(app)
    for pages in (sign_in, sessions, repositories, activity, records, memory, settings):
        app.add_routes(pages.routes)
