"""What every REST request passes through: identity, access, redirects, ETags and quota."""

import hashlib
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from repocrew.simulator.auth import ApiCaller, identify
from repocrew.simulator.errors import ApiError, not_found
from repocrew.simulator.observers import Exchange, Observer
from repocrew.simulator.routing import HUB, REPO, ApiCall, Route, reply

API = "/api/v3"
API_VERSIONS = ("2022-11-28", "2026-03-10")
HOURLY_QUOTA = 15_000


@web.middleware
async def render_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return reply(error.body, error.status)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        return reply(not_found().body, 404)


async def authenticate(request: web.Request) -> ApiCall:
    hub = request.app[HUB]
    caller = identify(hub, request.headers.get("Authorization", ""))
    return ApiCall(hub, caller, request, await request.read())


def serve(route: Route, observers: list[Observer]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        call = await authenticate(request)
        try:
            response = _check_access(route, call) or await route.handler(call)
        except ApiError as error:
            response = reply(error.body, error.status)
        body = response.body if isinstance(response.body, bytes) else b""
        for observer in observers:
            observer.exchanged(
                Exchange(
                    route.operation,
                    route.method,
                    route.template,
                    dict(call.query),
                    call.body,
                    call.caller.is_app,
                    response.status,
                    response.content_type,
                    body,
                )
            )
        if route.method == "GET" and response.status == 200:
            response = _conditional(request, response, body)
        _add_quota_headers(call.caller, response)
        return response

    return handle


def _check_access(route: Route, call: ApiCall) -> web.Response | None:
    """Refuses a caller who may not use the route, and redirects a repository's former name."""
    caller = call.caller
    version = call.request.headers.get("X-GitHub-Api-Version", API_VERSIONS[0])
    if version not in API_VERSIONS:
        raise ApiError(400, f"Unsupported 'X-GitHub-Api-Version' header: {version}")
    if route.audience in ("app", "app or people"):
        is_person = caller.account is not None and caller.token is None
        if not (caller.has_jwt or (is_person and route.audience == "app or people")):
            raise ApiError(401, "A JSON web token could not be decoded")
        return None
    if caller.has_jwt:
        raise ApiError(401, "Bad credentials")
    if route.audience == "people" and caller.token:
        raise ApiError(403, "Resource not accessible by integration")
    is_manifest_conversion = "{code}" in route.template
    if route.method != "GET" and not caller.account and not is_manifest_conversion:
        raise ApiError(401, "Requires authentication")
    if route.template.startswith((REPO, "/repositories/")):
        caller.require_role(call.repo, route.role)
    caller.require_permission(route.needs)
    return _redirect(call) if route.template.startswith(REPO) else None


def _redirect(call: ApiCall) -> web.Response | None:
    if f"{call.params['owner']}/{call.params['repo']}".lower() == call.repo.full_name.lower():
        return None
    url = call.request.rel_url
    location = "/".join([call.repo.url, *url.raw_parts[6:]])
    location += f"?{url.raw_query_string}" if url.raw_query_string else ""
    status = 301 if call.request.method == "GET" else 307
    response = reply({"message": "Moved Permanently", "url": location}, status)
    response.headers["Location"] = location
    return response


def _conditional(request: web.Request, response: web.Response, body: bytes) -> web.Response:
    etag = response.headers.setdefault("ETag", f'W/"{hashlib.sha256(body).hexdigest()}"')
    known = request.headers.get("If-None-Match", "").split(",")
    if etag.removeprefix("W/") in (tag.strip().removeprefix("W/") for tag in known):
        return web.Response(status=304, headers={"ETag": etag})
    return response


def _add_quota_headers(caller: ApiCaller, response: web.Response) -> None:
    """The quota never runs out. Tests that need a rate limit add a fault."""
    used = 0
    if caller.token:
        caller.token.installation.requests += response.status != 304
        used = caller.token.installation.requests % HOURLY_QUOTA
    response.headers.update(
        {
            "X-RateLimit-Limit": str(HOURLY_QUOTA),
            "X-RateLimit-Remaining": str(HOURLY_QUOTA - used),
            "X-RateLimit-Used": str(used),
            "X-RateLimit-Reset": str((int(time.time()) // 3600 + 1) * 3600),
            "X-RateLimit-Resource": "core",
        }
    )
