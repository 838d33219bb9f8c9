"""What a page's handler and its template know of the request."""

import asyncio
import re
import secrets
from dataclasses import dataclass, field
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel

from repocrew.web.dashboard.cookies import SignedIn
from repocrew.web.dashboard.forms import Texts
from repocrew.web.dashboard.rendering import render
from repocrew.web.dashboard.submissions import (
    NOTICE_PARAMETER,
    result_of,
)
from repocrew.web.operations.errors import Refusal, validating
from repocrew.web.operations.viewer import RequiredRole, Viewer

# This leaves room for an avatar that is somewhat too large, so that its field can show the error.
MAX_FORM_BYTES = 4 * 1024 * 1024
PAGE_SIZE = 50
# Browsers read `//host` and `/\host` as another site, and skip control characters on the way.
OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")

Model = TypeVar("Model", bound=BaseModel)


class BadForm(Refusal):
    status = 400


@dataclass(frozen=True)
class PostedForm:
    texts: Texts = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return next(iter(self.texts.get(name, ())), "")

    def page(self, default: str) -> str:
        """The address of the page from which the form was sent."""
        return self.text("page") if OWN_PATH.fullmatch(self.text("page")) else default


@dataclass(frozen=True)
class PageContext:
    request: web.Request
    cookie: SignedIn
    viewer: Viewer
    form: PostedForm
    # The address at which a GET shows this page, even if the page answers a POST.
    page: str
    # The page's forms send this back, so that a form which is sent twice is recognised.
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
            self.request, template, status=status, ctx=self, result=result, **context
        )


async def read_form(request: web.Request) -> PostedForm:
    try:
        fields = await request.clone(client_max_size=MAX_FORM_BYTES).post()
    except web.HTTPRequestEntityTooLarge:
        raise BadForm("The form is too large. An avatar must be under 1 MB.") from None
    except (ValueError, LookupError):
        raise BadForm("The form could not be read.") from None
    form = PostedForm()
    for name, value in fields.items():
        if isinstance(value, str):
            form.texts.setdefault(name, []).append(value.replace("\r\n", "\n"))
        elif isinstance(value, web.FileField):
            with value.file:
                form.files[name] = await asyncio.to_thread(value.file.read)
    return form
