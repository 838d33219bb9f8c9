"""The door to every page but the sign-in: a valid cookie, and for a form its CSRF token."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict
from pydantic import BaseModel

from repocrew.github import GitHubError
from repocrew.settings import SettingsError
from repocrew.store.database import DatabaseUnavailable
from repocrew.web.dashboard.cookies import SignedIn
from repocrew.web.dashboard.rendering import link, redirect, render
from repocrew.web.keys import ENGINE
from repocrew.web.operations.errors import Forbidden, Refusal, validating
from repocrew.web.operations.viewer import Need, Viewer

# Room for an avatar that is somewhat too large, so that it is refused beside its field.
MAX_FORM_BYTES = 4 * 1024 * 1024
PAGE_SIZE = 50

Model = TypeVar("Model", bound=BaseModel)


class BadForm(Refusal):
    status = 400


@dataclass(frozen=True)
class Form:
    texts: MultiDict[str]
    files: dict[str, bytes]


@dataclass(frozen=True)
class Visit:
    request: web.Request
    cookie: SignedIn
    viewer: Viewer
    form: Form

    @property
    def filters(self) -> dict[str, str]:
        """The query without its blank fields, and without the place in the list."""
        query = self.request.query
        return {name: query[name].strip() for name in query if query[name] and name != "cursor"}

    def query(self, model: type[Model], **defaults: object) -> Model:
        given = {**self.filters, "cursor": self.request.query.get("cursor")}
        known = {name: value for name, value in given.items() if name in model.model_fields}
        with validating():
            return model.model_validate(defaults | known)

    def posted(self, model: type[Model]) -> Model:
        texts = self.form.texts
        with validating():
            return model.model_validate({n: texts[n] for n in model.model_fields if n in texts})

    async def scopes(self, need: Need = "write") -> dict[str, str]:
        """The scopes to offer in a menu, each with its label."""
        found = await self.viewer.repositories(need)
        own = {f"repo:{each.full_name}": each.full_name for each in found}
        if not self.viewer.is_operator:
            return own
        owners = {f"org:{each.owner}": f"All of {each.owner}" for each in found}
        return {"system": "The whole system", **owners, **own}

    async def render(self, template: str, /, status: int = 200, **context: object) -> web.Response:
        return await render(self.request, template, status=status, visit=self, **context)


def signed_in(page: Callable[[Visit], Awaitable[web.Response]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if (cookie := SignedIn.of(request)) is None:
            return _to_sign_in(request)
        visit = Visit(request, cookie, _viewer(request, cookie), Form(MultiDict(), {}))
        try:
            return await page(await _with_form(visit) if request.method == "POST" else visit)
        except Refusal as refusal:
            return await _refuse(visit, refusal.status, str(refusal))
        except SettingsError as error:
            return await _refuse(visit, 503, str(error))
        except DatabaseUnavailable:
            return await _refuse(visit, 503, "The database is unavailable.")
        except GitHubError as error:
            if error.status == 401 and cookie.github_token:  # It expired, or was revoked.
                return _to_sign_in(request)
            return await _refuse(visit, 502, f"GitHub could not be asked: {error}")

    return handle


async def read_form(request: web.Request) -> Form:
    try:
        fields = await request.clone(client_max_size=MAX_FORM_BYTES).post()
    except web.HTTPRequestEntityTooLarge:
        raise BadForm("The form is too large. An avatar must be under 1 MB.") from None
    except (ValueError, LookupError):
        raise BadForm("The form could not be read.") from None
    form = Form(MultiDict(), {})
    for name, value in fields.items():
        if isinstance(value, str):
            form.texts.add(name, value.replace("\r\n", "\n"))
        elif isinstance(value, web.FileField):
            with value.file:
                form.files[name] = await asyncio.to_thread(value.file.read)
    return form


async def _with_form(visit: Visit) -> Visit:
    form = await read_form(visit.request)
    if not visit.cookie.is_proved_by(form.texts.get("csrf", "")):
        raise Forbidden("That form has expired, so nothing was changed. Load its page again.")
    return replace(visit, form=form)


def _viewer(request: web.Request, cookie: SignedIn) -> Viewer:
    engine = request.app[ENGINE]
    if cookie.login is None:
        return Viewer.operator(engine)
    return Viewer(engine, cookie.login, cookie.github_token)


def _to_sign_in(request: web.Request) -> web.Response:
    wanted = request.raw_path if request.method == "GET" and request.raw_path != "/" else None
    return redirect(link("/sign-in", next=wanted))


async def _refuse(visit: Visit, status: int, message: str) -> web.Response:
    message = visit.viewer.services.redact(message)
    headline = HTTPStatus(status).phrase.capitalize() if status != 422 else "Not understood"
    return await visit.render("refusal.html", status, headline=headline, message=message)
