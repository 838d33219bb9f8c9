"""All routes in one application."""

from aiohttp import web

from repocrew.engine.engine import Engine
from repocrew.web import api, dashboard, health, webhook
from repocrew.web.keys import ENGINE, SERVICES


def build_application(engine: Engine) -> web.Application:
    app = web.Application()
    app[ENGINE], app[SERVICES] = engine, engine.services
    app.add_routes([*webhook.routes, *health.routes])
    api.add_to(app)
    dashboard.add_to(app)
    return app
