"""The pages that a browser visits: registering an App from a manifest, and signing in."""

import secrets
from collections.abc import Mapping
from urllib.parse import urlencode

from aiohttp import web
from pydantic import Field, HttpUrl
from yarl import URL

from repocrew.simulator.errors import ApiError, Json, not_found
from repocrew.simulator.routing import HUB, Form, parse, reply

web_routes = web.RouteTableDef()

SIGN_IN_PAGE = """<!doctype html>
<html lang="en">
<title>Sign in to the simulator</title>
<form method="post">
  <label>Login <input name="login" required autofocus></label>
  <button>Sign in</button>
</form>
</html>
"""


class HookAttributes(Form):
    url: HttpUrl
    active: bool = True


class Manifest(Form):
    url: HttpUrl
    hook_attributes: HookAttributes
    redirect_url: HttpUrl
    name: str = ""
    description: str = ""
    public: bool = False
    callback_urls: list[HttpUrl] = Field(default_factory=list)
    setup_url: HttpUrl | None = None
    setup_on_update: bool = False
    request_oauth_on_install: bool = False
    default_events: list[str] = Field(default_factory=list)
    default_permissions: dict[str, str] = Field(default_factory=dict)


class Grant(Form):
    client_id: str = ""
    client_secret: str = ""
    code: str = ""


def _redirect_back(address: str, code: str, request: Mapping[str, object]) -> web.Response:
    state = {"state": str(request["state"])} if "state" in request else {}
    location = URL(address).update_query({"code": code, **state})
    return web.Response(status=302, headers={"Location": str(location)})


async def _fields(request: web.Request) -> Json:
    return {**request.query, **await request.post()}


@web_routes.post("/settings/apps/new")
@web_routes.post("/organizations/{org}/settings/apps/new")
async def register(request: web.Request) -> web.Response:
    fields = await _fields(request)
    manifest = parse(Manifest, str(fields.get("manifest", "")).encode())
    if len(manifest.name) > 34:
        raise ApiError(422, "Name cannot be longer than 34 characters")
    code = secrets.token_hex(20)
    request.app[HUB].manifest_codes.add(code)
    return _redirect_back(str(manifest.redirect_url), code, fields)


def _check_client(request: web.Request) -> None:
    if request.query.get("client_id") != request.app[HUB].credentials.client_id:
        raise not_found()
    if not request.query.get("redirect_uri", "").startswith(("http://", "https://")):
        raise ApiError(422, "The simulator knows no callback URL: give redirect_uri.")


@web_routes.get("/login/oauth/authorize")
async def ask_login(request: web.Request) -> web.Response:
    _check_client(request)
    return web.Response(text=SIGN_IN_PAGE, content_type="text/html")


@web_routes.post("/login/oauth/authorize")
async def sign_in(request: web.Request) -> web.Response:
    _check_client(request)
    hub, fields, code = request.app[HUB], await _fields(request), secrets.token_hex(10)
    person = hub.account(str(fields.get("login", "")).strip())
    if not hub.app.may_sign_in(person):
        raise not_found()
    hub.sign_in_codes[code] = person
    return _redirect_back(request.query["redirect_uri"], code, fields)


@web_routes.post("/login/oauth/access_token")
async def exchange_code(request: web.Request) -> web.Response:
    hub = request.app[HUB]
    if request.content_type == "application/json":
        grant = parse(Grant, await request.read(), exact=False)
    else:
        grant = Grant.model_validate(await _fields(request))
    known = hub.credentials
    if (grant.client_id, grant.client_secret) != (known.client_id, known.client_secret):
        answer = {"error": "incorrect_client_credentials"}
    elif account := hub.sign_in_codes.pop(grant.code, None):
        token = f"ghu_{secrets.token_hex(18)}"
        hub.user_tokens[token] = account
        answer = {"access_token": token, "token_type": "bearer", "scope": ""}
    else:
        answer = {"error": "bad_verification_code"}
    # GitHub answers 200 even to a failure here, and in JSON only when asked to.
    if "json" in request.headers.get("Accept", ""):
        return reply(answer)
    return web.Response(text=urlencode(answer), content_type="application/x-www-form-urlencoded")
