"""Pages, redirects and static files, each with the security headers."""

import asyncio
import re
from pathlib import Path

import aiohttp_jinja2
import jinja2
from aiohttp import web
from markupsafe import Markup
from yarl import URL

from repocrew.text.incoming import visible_code
from repocrew.web.dashboard import formats
from repocrew.web.keys import SERVICES

_FOLDER = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def set_up(app: web.Application) -> None:
    environment = aiohttp_jinja2.setup(
        app,
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_hidden_characters,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        default_helpers=False,
        filters=formats.FILTERS,
    )
    environment.globals.update(link=link, github_url=app[SERVICES].github.urls.web)
    public_url = app[SERVICES].settings.public_url or ""
    environment.tests["uploaded"] = lambda avatar: _is_uploaded(avatar or "", public_url)
    app.router.add_get(r"/static/{name:style\.css|script\.js|drafts\.js|icon\.svg}", _static_file)


async def render(
    request: web.Request, template: str, /, *, status: int = 200, **context: object
) -> web.Response:
    # A long transcript or diff takes too long to lay out on the event loop.
    html = await asyncio.to_thread(aiohttp_jinja2.render_string, template, request, context)
    return web.Response(
        body=html.encode(errors="backslashreplace"),
        status=status,
        content_type="text/html",
        charset="utf-8",
        headers=_HEADERS,
    )


def link(path: str, /, **query: str | int | None) -> str:
    return str(
        URL(path).with_query({name: value for name, value in query.items() if value is not None})
    )


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={**_HEADERS, "Location": location})


async def _static_file(request: web.Request) -> web.FileResponse:
    path = _FOLDER / "static" / request.match_info["name"]
    return web.FileResponse(path, headers={**_HEADERS, "Cache-Control": "no-cache"})


def _is_uploaded(avatar: str, public_url: str) -> bool:
    return bool(re.fullmatch(r"/avatars/[\w-]+", avatar.removeprefix(public_url)))


def _without_hidden_characters(value: object) -> object:
    """Whoever approves a diff must see all of it, in the order in which it is written."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return visible_code(str(value)) if is_text else value
