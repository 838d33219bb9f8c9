"""Registers the GitHub App through GitHub's manifest flow, for a server without credentials."""

import asyncio
import re
import secrets
from importlib.resources import files
from typing import Any

import jinja2
import yaml
from aiohttp import web

from repocrew.github import GitHubError, Urls, convert_manifest
from repocrew.settings import Settings
from repocrew.web.registration.saving import check_writable, save_credentials

# The top-level domain `.invalid` is reserved (RFC 6761), so nobody can receive these webhooks.
UNREACHABLE_WEBHOOK = "https://repocrew.invalid/webhook"

# GitHub does not say whether the new App is public, so a public one returns to its own path.
_PUBLIC = "/done/public"
_LOGIN = re.compile(r"[a-z0-9][\w-]{0,99}", re.ASCII | re.IGNORECASE)
_FILES = files(__name__)
# The page's address is the only credential, so it must not be sent as a referrer.
_HEADERS = {"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}


def declared_app() -> dict[str, Any]:
    """Returns `app.yml`, which lists the permissions and events that repocrew needs."""
    declared: dict[str, Any] = yaml.safe_load((_FILES / "app.yml").read_text("utf-8"))
    return declared


def manifest(public_url: str, redirect_url: str) -> dict[str, Any]:
    return declared_app() | {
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
        app.router.add_get(self.path, self._show_form)
        app.router.add_post(self.path, self._forward_to_github)
        app.router.add_get(f"{self.path}/done", self._complete)
        app.router.add_get(f"{self.path}{_PUBLIC}", self._complete)
        app.router.add_get("/healthz", _healthz)
        app.router.add_route("*", "/{anything:.*}", _not_registered)
        return app

    async def _show_form(self, request: web.Request) -> web.Response:
        return self._render(request, request.query.get("org", ""))

    async def _forward_to_github(self, request: web.Request) -> web.Response:
        """GitHub takes the organisation in the URL. A 307 makes the browser post the form there."""
        form = await request.post()
        typed = str(form.get("org", ""))
        if action := self._github_form_url(typed):
            raise web.HTTPTemporaryRedirect(action, headers=_HEADERS)
        return self._render(request, typed, is_public=_PUBLIC in str(form.get("manifest", "")))

    def _github_form_url(self, typed: str) -> str | None:
        """Returns None unless `typed` is empty, or an organisation's name or address."""
        github = Urls.from_api_url(self._settings.github_api_url).web
        org = typed.strip().removeprefix(f"{github}/").removeprefix("orgs/").strip("@./")
        if org and not _LOGIN.fullmatch(org):
            return None
        owner = f"/organizations/{org}" if org else ""
        return f"{github}{owner}/settings/apps/new?state={self._state}"

    def _render(self, request: web.Request, org: str, *, is_public: bool = False) -> web.Response:
        settings, action = self._settings, self._github_form_url(org)
        here = settings.public_url or str(request.url.origin())
        private = manifest(here, f"{here}{self.path}/done")
        if settings.poll:
            private["hook_attributes"] = {"url": UNREACHABLE_WEBHOOK}
        public = private | {"public": True, "redirect_url": f"{here}{self.path}{_PUBLIC}"}
        page = self._page.render(
            action=action or self.path,
            path=self.path,
            manifests={"private": private, "public": public},
            org=org,
            problem="" if action else "Give the organisation's name as it appears in its address.",
            is_public=is_public,
            polls=settings.poll,
            has_address=settings.public_url is not None,
        )
        status = 200 if action else 400
        return web.Response(text=page, status=status, content_type="text/html", headers=_HEADERS)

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
        is_public = request.path.endswith(_PUBLIC)
        await asyncio.to_thread(save_credentials, self._settings, app, is_public=is_public)
        self.done.set()
        raise web.HTTPSeeOther(f"{app.html_url}/installations/new", headers=_HEADERS)


async def _healthz(_: web.Request) -> web.Response:
    return web.json_response({"status": "unregistered"})


async def _not_registered(_: web.Request) -> web.Response:
    raise web.HTTPServiceUnavailable(
        text="No App is registered yet. The server's log has the link."
    )
