"""Guards every page but the sign-in: it needs a valid cookie, and a form needs its CSRF token."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from repocrew.github import GitHubError, NoAccess
from repocrew.settings import SettingsError
from repocrew.store.database import DatabaseUnavailable
from repocrew.web.dashboard.context import BadForm, PageContext, PostedForm, read_form
from repocrew.web.dashboard.cookies import SignedIn
from repocrew.web.dashboard.rendering import link, redirect
from repocrew.web.dashboard.submissions import (
    NOTICE_PARAMETER,
    FormResult,
    submission_key,
    submit_once,
)
from repocrew.web.keys import ENGINE
from repocrew.web.operations.errors import NO_ACCESS, Forbidden, Refusal
from repocrew.web.operations.viewer import Viewer


def signed_in(page: Callable[[PageContext], Awaitable[web.Response]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        cookie = SignedIn.of(request)
        try:
            form = await read_form(request) if request.method == "POST" else PostedForm()
        except BadForm as refusal:
            if cookie is None:
                return _to_sign_in(request, "/")
            ctx = PageContext(request, cookie, _viewer(request, cookie), PostedForm(), "")
            return await _refuse(ctx, refusal.status, str(refusal))
        address = form.page("") if request.method == "POST" else _address_of(request)
        if cookie is None:
            return _to_sign_in(request, address)
        return await _respond(
            page, PageContext(request, cookie, _viewer(request, cookie), form, address)
        )

    return handle


def signed_in_form(
    handle: Callable[[PageContext], Awaitable[FormResult | web.Response]],
) -> Handler:
    """Guards a form that changes something, and makes sending it twice act only once."""

    async def once(ctx: PageContext) -> web.Response:
        if not ctx.form.text("page_id"):
            # A script may leave out the page id, and then none of its requests is a repeat.
            texts = ctx.form.texts | {"page_id": [ctx.page_id]}
            ctx = replace(ctx, form=replace(ctx.form, texts=texts))
        key = submission_key(ctx.request.path, ctx.form)
        return await submit_once(ctx.viewer.db, key, lambda: handle(ctx))

    return signed_in(once)


async def _respond(
    page: Callable[[PageContext], Awaitable[web.Response]], ctx: PageContext
) -> web.Response:
    try:
        is_post = ctx.request.method == "POST"
        if is_post and not ctx.cookie.has_token(ctx.form.text("csrf")):
            raise Forbidden("That form has expired, so nothing was changed. Go back and resend it.")
        return await page(ctx)
    except Refusal as refusal:
        return await _refuse(ctx, refusal.status, str(refusal))
    except SettingsError as error:
        return await _refuse(ctx, 503, str(error))
    except DatabaseUnavailable:
        return await _refuse(ctx, 503, "The database is unavailable.")
    except NoAccess:
        return await _refuse(ctx, 404, NO_ACCESS)
    except GitHubError as error:
        if error.status == 401 and ctx.cookie.github_token:  # The token expired or was revoked.
            return _to_sign_in(ctx.request, ctx.page)
        return await _refuse(ctx, 502, f"GitHub could not be asked: {error}")


def _viewer(request: web.Request, cookie: SignedIn) -> Viewer:
    engine = request.app[ENGINE]
    if cookie.login is None:
        return Viewer.operator(engine)
    return Viewer(engine, cookie.login, cookie.github_token)


def _address_of(request: web.Request) -> str:
    """A notice is shown once, so the address that a reload asks for leaves it out."""
    if NOTICE_PARAMETER in request.query:
        return str(request.rel_url.without_query_params(NOTICE_PARAMETER))
    return request.raw_path


def _to_sign_in(request: web.Request, destination: str) -> web.Response:
    unsent = "form" if request.method == "POST" and request.path != "/sign-out" else None
    wanted = None if destination in ("", "/") else destination
    return redirect(link("/sign-in", next=wanted, unsent=unsent))


async def _refuse(ctx: PageContext, status: int, message: str) -> web.Response:
    message = ctx.viewer.services.redact(message)
    headline = HTTPStatus(status).phrase.capitalize() if status != 422 else "Not understood"
    if ctx.request.method == "GET":
        ctx = replace(ctx, page="")  # There is no form to go back to.
    return await ctx.render("refusal.html", status, headline=headline, message=message)
