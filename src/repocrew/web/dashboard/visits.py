"""Guards every page but the sign-in: it needs a valid cookie, and a form needs its CSRF token."""

import asyncio
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel

from repocrew.github import GitHubError, NoAccess
from repocrew.settings import SettingsError
from repocrew.store.database import DatabaseUnavailable
from repocrew.web.dashboard.cookies import SignedIn
from repocrew.web.dashboard.forms import Texts
from repocrew.web.dashboard.rendering import link, redirect, render
from repocrew.web.dashboard.submissions import (
    NOTICE_PARAMETER,
    FormResult,
    result_of,
    submission_key,
    submit_once,
)
from repocrew.web.keys import ENGINE
from repocrew.web.operations.errors import NO_ACCESS, Forbidden, Refusal, validating
from repocrew.web.operations.viewer import RequiredRole, Viewer

# Room for an avatar that is somewhat too large, so that it is refused beside its field.
MAX_FORM_BYTES = 4 * 1024 * 1024
PAGE_SIZE = 50
# Browsers read `//host` and `/\host` as another site, and skip control characters on the way.
OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")

Model = TypeVar("Model", bound=BaseModel)


class BadForm(Refusal):
    status = 400


@dataclass(frozen=True)
class Form:
    texts: Texts = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return next(iter(self.texts.get(name, ())), "")

    def page(self, default: str) -> str:
        """The address of the page from which the form was sent."""
        return self.text("page") if OWN_PATH.fullmatch(self.text("page")) else default


@dataclass(frozen=True)
class Visit:
    request: web.Request
    cookie: SignedIn
    viewer: Viewer
    form: Form
    # The address at which a GET shows this page, even if the page answers a POST.
    page: str
    # Its forms repeat this, so that one which is sent twice is recognised.
    page_id: str = field(default_factory=secrets.token_urlsafe)

    @property
    def filters(self) -> dict[str, str]:
        """The query's filters, without the blank ones."""
        given = {name: value.strip() for name, value in self.request.query.items()}
        return {n: v for n, v in given.items() if v and n not in ("cursor", NOTICE_PARAMETER)}

    def query(self, model: type[Model], **defaults: object) -> Model:
        given = {**self.filters, "cursor": self.request.query.get("cursor")}
        known = {name: value for name, value in given.items() if name in model.model_fields}
        with validating():
            return model.model_validate(defaults | known)

    def posted(self, model: type[Model]) -> Model:
        names = model.model_fields.keys() & self.form.texts
        with validating():
            return model.model_validate({name: self.form.text(name) for name in names})

    async def scopes(self, need: RequiredRole = "write") -> dict[str, str]:
        """The scopes to offer in a menu, each with its label."""
        found = await self.viewer.repositories(need)
        own = {f"repo:{each.full_name}": each.full_name for each in found}
        if not self.viewer.is_operator:
            return own
        owners = {f"org:{each.owner}": f"All of {each.owner}" for each in found}
        return {"system": "The whole system", **owners, **own}

    async def render(self, template: str, /, status: int = 200, **context: object) -> web.Response:
        key = self.request.query.get(NOTICE_PARAMETER) if status == 200 else None
        result = await result_of(self.viewer.db, key) if key else None
        return await render(
            self.request, template, status=status, visit=self, result=result, **context
        )


def signed_in(page: Callable[[Visit], Awaitable[web.Response]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        cookie = SignedIn.of(request)
        try:
            form = await read_form(request) if request.method == "POST" else Form()
        except BadForm as refusal:
            if cookie is None:
                return _to_sign_in(request, "/")
            visit = Visit(request, cookie, _viewer(request, cookie), Form(), "")
            return await _refuse(visit, refusal.status, str(refusal))
        address = form.page("") if request.method == "POST" else _address_of(request)
        if cookie is None:
            return _to_sign_in(request, address)
        return await _answer(page, Visit(request, cookie, _viewer(request, cookie), form, address))

    return handle


def signed_in_form(handle: Callable[[Visit], Awaitable[FormResult | web.Response]]) -> Handler:
    """For a form that changes something. Sending it a second time does nothing more."""

    async def once(visit: Visit) -> web.Response:
        if not visit.form.text("page_id"):
            # A script may send a form without one, and then means each request.
            texts = visit.form.texts | {"page_id": [visit.page_id]}
            visit = replace(visit, form=replace(visit.form, texts=texts))
        key = submission_key(visit.request.path, visit.form)
        return await submit_once(visit.viewer.db, key, lambda: handle(visit))

    return signed_in(once)


async def read_form(request: web.Request) -> Form:
    try:
        fields = await request.clone(client_max_size=MAX_FORM_BYTES).post()
    except web.HTTPRequestEntityTooLarge:
        raise BadForm("The form is too large. An avatar must be under 1 MB.") from None
    except (ValueError, LookupError):
        raise BadForm("The form could not be read.") from None
    form = Form()
    for name, value in fields.items():
        if isinstance(value, str):
            form.texts.setdefault(name, []).append(value.replace("\r\n", "\n"))
        elif isinstance(value, web.FileField):
            with value.file:
                form.files[name] = await asyncio.to_thread(value.file.read)
    return form


async def _answer(page: Callable[[Visit], Awaitable[web.Response]], visit: Visit) -> web.Response:
    try:
        if visit.request.method == "POST" and not visit.cookie.is_proved_by(
            visit.form.text("csrf")
        ):
            raise Forbidden("That form has expired, so nothing was changed. Go back and resend it.")
        return await page(visit)
    except Refusal as refusal:
        return await _refuse(visit, refusal.status, str(refusal))
    except SettingsError as error:
        return await _refuse(visit, 503, str(error))
    except DatabaseUnavailable:
        return await _refuse(visit, 503, "The database is unavailable.")
    except NoAccess:
        return await _refuse(visit, 404, NO_ACCESS)
    except GitHubError as error:
        if error.status == 401 and visit.cookie.github_token:  # It expired, or was revoked.
            return _to_sign_in(visit.request, visit.page)
        return await _refuse(visit, 502, f"GitHub could not be asked: {error}")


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


async def _refuse(visit: Visit, status: int, message: str) -> web.Response:
    message = visit.viewer.services.redact(message)
    headline = HTTPStatus(status).phrase.capitalize() if status != 422 else "Not understood"
    if visit.request.method == "GET":
        visit = replace(visit, page="")  # There is no form to go back to.
    return await visit.render("refusal.html", status, headline=headline, message=message)
