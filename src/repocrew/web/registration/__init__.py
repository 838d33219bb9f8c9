"""Registers the GitHub App through GitHub's manifest flow, for a server without credentials."""

import asyncio
import secrets
from importlib.resources import files
from typing import Any

import jinja2
import yaml
from aiohttp import web

from repocrew.github import GitHubError, Urls, convert_manifest
from repocrew.github.urls import segment
from repocrew.settings import Settings
from repocrew.web.registration.saving import check_writable, save_credentials

_FILES = files(__name__)
# The link is the only credential there is, so it must not travel on as a referrer.
_HEADERS = {"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}


def manifest(public_url: str, redirect_url: str) -> dict[str, Any]:
    declared: dict[str, Any] = yaml.safe_load((_FILES / "app.yml").read_text("utf-8"))
    return declared | {
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook"},
        "redirect_url": redirect_url,
        "callback_urls": [f"{public_url}/sign-in/callback"],
    }


class Registrar:
    """Serves one registration, at a path that only the operator's terminal knows."""

    def __init__(self, settings: Settings) -> None:
        check_writable(settings)
        self.path = f"/register/{secrets.token_urlsafe(24)}"
        self.done = asyncio.Event()
        self._settings = settings
        self._state = secrets.token_urlsafe(24)
        self._page = jinja2.Template((_FILES / "page.html").read_text("utf-8"), autoescape=True)

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_get(self.path, self._offer)
        app.router.add_get(f"{self.path}/done", self._complete)
        app.router.add_get("/healthz", _alive)
        app.router.add_route("*", "/{anything:.*}", _not_yet)
        return app

    async def _offer(self, request: web.Request) -> web.Response:
        org = request.query.get("org", "").strip(" @.")
        here = self._settings.public_url or str(request.url.origin())
        github = Urls.from_api_url(self._settings.github_api_url).web
        owner = f"/organizations/{segment(org)}" if org else ""
        page = self._page.render(
            action=f"{github}{owner}/settings/apps/new?state={self._state}",
            manifest=manifest(here, f"{here}{self.path}/done"),
            org=org,
            is_public=self._settings.public_url is not None,
        )
        return web.Response(text=page, content_type="text/html", headers=_HEADERS)

    async def _complete(self, request: web.Request) -> web.Response:
        state = request.query.get("state", "")
        if self.done.is_set() or not secrets.compare_digest(state.encode(), self._state.encode()):
            raise web.HTTPForbidden(text="This is not the registration that was begun here.")
        try:
            app = await convert_manifest(
                self._settings.github_api_url, request.query.get("code", "")
            )
        except GitHubError as error:
            raise web.HTTPBadGateway(text=f"GitHub gave no credentials: {error}") from None
        await asyncio.to_thread(save_credentials, self._settings, app)
        self.done.set()
        raise web.HTTPSeeOther(f"{app.html_url}/installations/new", headers=_HEADERS)


async def _alive(_: web.Request) -> web.Response:
    return web.json_response({"status": "unregistered"})


async def _not_yet(_: web.Request) -> web.Response:
    raise web.HTTPServiceUnavailable(
        text="No App is registered yet. The server's log has the link."
    )
