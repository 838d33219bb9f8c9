"""The health check and the metrics. They need no token, so they name no repository or person."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from repocrew.web.keys import ENGINE

routes = web.RouteTableDef()


@routes.get("/healthz")
async def healthz(request: web.Request) -> web.Response:
    if await request.app[ENGINE].is_healthy():
        return web.json_response({"status": "ok"})
    return web.json_response({"status": "the database is unavailable"}, status=503)


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    body = await request.app[ENGINE].metrics.render()
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
