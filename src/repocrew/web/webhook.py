"""Verifies a delivery, stores it and answers. Nothing else happens while GitHub waits."""

import asyncio
import logging
from contextlib import suppress

from aiohttp import web

from repocrew.engine.intake import delivery_from
from repocrew.github import BadPayload, read_event, verify_signature
from repocrew.settings import keys_in
from repocrew.store import bad_signatures
from repocrew.store.database import DatabaseUnavailable
from repocrew.store.deliveries import Delivery
from repocrew.triggers.payloads import MalformedPayload
from repocrew.web.keys import ENGINE, SERVICES

log = logging.getLogger(__name__)

# GitHub sends at most 25 MB, which form encoding can triple.
MAX_BODY = 75 * 2**20
# A larger body is checked and decoded in a thread.
SMALL_BODY = 256 * 1024

routes = web.RouteTableDef()


@routes.post("/webhook")
async def receive(request: web.Request) -> web.Response:
    try:
        return await _receive(request)
    except web.HTTPUnauthorized:
        # Scanners post to any address; only what claims to be a delivery is counted.
        if "X-GitHub-Event" in request.headers:
            with suppress(DatabaseUnavailable):
                await request.app[SERVICES].db.write(bad_signatures.add_one)
        raise


async def _receive(request: web.Request) -> web.Response:
    if "X-Hub-Signature-256" not in request.headers:
        raise web.HTTPUnauthorized(text="X-Hub-Signature-256 is missing.")
    body = await request.clone(client_max_size=MAX_BODY).read()
    if len(body) > SMALL_BODY:
        delivery = await asyncio.to_thread(_delivery, request, body)
    else:
        delivery = _delivery(request, body)
    try:
        await request.app[ENGINE].receive(delivery)
    except DatabaseUnavailable as error:
        log.error("Delivery %s could not be stored: %r", delivery.id, error)
        raise web.HTTPServiceUnavailable(text="The database is unavailable.") from None
    return web.Response(status=202, text="Stored.")


def _delivery(request: web.Request, body: bytes) -> Delivery:
    secrets = keys_in(request.app[SERVICES].settings.github_webhook_secret)
    if not verify_signature(body, request.headers["X-Hub-Signature-256"], secrets):
        raise web.HTTPUnauthorized(text="The signature does not match GITHUB_WEBHOOK_SECRET.")
    try:
        event = read_event(request.headers, body)
        return delivery_from(event.delivery_id, event.event, event.data)
    except (BadPayload, MalformedPayload) as error:
        raise web.HTTPBadRequest(text=str(error)) from None
