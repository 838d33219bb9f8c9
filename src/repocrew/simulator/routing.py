"""How a REST route is declared, and what its handler is given."""

import math
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from repocrew.simulator.auth import ApiCaller
from repocrew.simulator.errors import ApiError, Json, invalid, not_found
from repocrew.simulator.events import Events
from repocrew.simulator.git import timestamp
from repocrew.simulator.hub import Hub
from repocrew.simulator.state import (
    Account,
    AuthoredEntity,
    Entity,
    Role,
    SimCheckRun,
    SimIssue,
    SimPull,
    SimRepo,
    SimWorkflowRun,
)

T = TypeVar("T")
F = TypeVar("F", bound=BaseModel)
R = TypeVar("R", bound=Entity)
Owned = TypeVar("Owned", bound=AuthoredEntity | SimCheckRun | SimWorkflowRun)

REPO = "/repos/{owner}/{repo}"
HUB = web.AppKey("hub", Hub)
MAX_BODY_CHARACTERS = 65_536


def _check_length(body: str) -> str:
    if len(body) > MAX_BODY_CHARACTERS:
        raise invalid("Comment", "body", "body is too long (maximum is 65536 characters)")
    return body


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("cannot be blank")
    return text


Body = Annotated[str, AfterValidator(_check_length)]
NonBlank = Annotated[Body, AfterValidator(_not_blank)]


class Form(BaseModel):
    model_config = ConfigDict(strict=True)

    def given(self, *names: str) -> Json:
        """Returns the named fields, without those that the request left out."""
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


def reply(body: object, status: int = 200) -> web.Response:
    return web.json_response(body, status=status)


def no_content() -> web.Response:
    return web.Response(status=204)


def parse(form: type[F], body: bytes, *, exact: bool = True) -> F:
    try:
        return form.model_validate_json(body or b"{}", extra="forbid" if exact else "ignore")
    except ValidationError as error:
        problems = error.errors()
        if problems[0]["type"] == "json_invalid":
            raise ApiError(400, "Problems parsing JSON") from error
        lines = [f"For '{'/'.join(map(str, p['loc']))}': {p['msg']}." for p in problems]
        raise ApiError(422, "Invalid request.\n\n" + "\n".join(lines)) from error


@dataclass(frozen=True)
class ApiCall:
    hub: Hub
    caller: ApiCaller
    request: web.Request
    body: bytes

    @property
    def params(self) -> Mapping[str, str]:
        return self.request.match_info

    @property
    def query(self) -> Mapping[str, str]:
        return self.request.query

    @property
    def user(self) -> Account:
        return self.caller.user

    @property
    def events(self) -> Events:
        return Events(self.hub, self.user)

    @property
    def repo(self) -> SimRepo:
        if "repository_id" in self.params:
            return self.hub.get(SimRepo, self.params["repository_id"])
        repo = self.hub.repos.get(f"{self.params['owner']}/{self.params['repo']}".lower())
        if repo is None:
            raise not_found()
        return repo

    @property
    def issue(self) -> SimIssue:
        number = self.params.get("issue_number") or self.params["pull_number"]
        issue = self.repo.issues.get(int(number))
        if issue is None:
            raise not_found()
        if self.request.method != "GET":
            kind = "pull_requests" if isinstance(issue, SimPull) else "issues"
            self.caller.require_permission(f"{kind}:write")
        return issue

    @property
    def pull(self) -> SimPull:
        if not isinstance(issue := self.issue, SimPull):
            raise not_found()
        return issue

    def record(self, kind: type[Owned], param: str) -> Owned:
        record = self.hub.get(kind, self.params[param])
        if record.repo is not self.repo:
            raise not_found()
        return record

    def require_author_or(self, role: Role, post: AuthoredEntity) -> None:
        if post.user is not self.user:
            self.caller.require_role(post.repo, role)

    def form(self, form: type[F]) -> F:
        """GitHub ignores unknown fields. Refusing them here reveals the App's misspellings."""
        return parse(form, self.body, exact=self.caller.is_app)

    def accepts(self, media: str) -> bool:
        return bool(re.search(rf"github(\.v3)?\.{media}\b", self.request.headers.get("Accept", "")))

    def query_int(self, name: str, default: int) -> int:
        value = self.query.get(name, "")
        return int(value) if re.fullmatch(r"0*[1-9][0-9]{0,17}", value) else default

    @property
    def per_page(self) -> int:
        return min(self.query_int("per_page", 30), 100)

    def since(self, records: Iterable[R]) -> list[R]:
        try:
            moment = datetime.fromisoformat(self.query.get("since", "1970-01-01"))
        except ValueError as error:
            raise invalid("Request", "since") from error
        earliest = timestamp(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
        return [record for record in records if record.updated_at >= earliest]

    def ordered(self, records: Iterable[R], direction: str) -> list[R]:
        by_update = self.query.get("sort") == "updated"
        return sorted(
            records,
            key=lambda record: (record.updated_at if by_update else "", record.id),
            reverse=self.query.get("direction", direction) == "desc",
        )

    def page(
        self, items: Sequence[T], serialize: Callable[[T], Json], key: str = "", **extra: Any
    ) -> web.Response:
        """Returns one page of a list. With `key`, the page is wrapped in an object under it."""
        size, page = self.per_page, self.query_int("page", 1)
        shown = [serialize(item) for item in items[(page - 1) * size : page * size]]
        response = reply({"total_count": len(items), **extra, key: shown} if key else shown)
        last = math.ceil(len(items) / size)
        links = {"prev": page - 1, "first": 1} if page > 1 else {}
        links |= {"next": page + 1, "last": last} if page < last else {}
        if links:
            response.headers["Link"] = ", ".join(self.link(r, page=n) for r, n in links.items())
        return response

    def link(self, relation: str, **query: str | int) -> str:
        return f'<{self.request.url.update_query(query)}>; rel="{relation}"'


Handler = Callable[[ApiCall], Awaitable[web.Response]]
Audience = Literal["anyone", "app", "people", "app or people"]


@dataclass(frozen=True)
class Route:
    operation: str
    method: str
    template: str
    needs: str
    role: Role
    audience: Audience
    handler: Handler

    @property
    def pattern(self) -> str:
        numbered = re.sub(r"\{(\w+_(?:id|number))\}", r"{\1:[0-9]{1,18}}", self.template)
        return re.sub(r"\{(ref|branch|basehead|tree_sha|name|path)\}", r"{\1:.*}", numbered)


class Routes(list[Route]):
    def __call__(
        self,
        operation: str,
        request: str,
        needs: str = "metadata:read",
        role: Role = Role.READ,
        audience: Audience = "anyone",
    ) -> Callable[[Handler], Handler]:
        """Declares a route. A token must have the permission in `needs`, and a person the `role`.

        A leading `~` stands for a repository's path. The audience `app` needs the App's JWT.
        """
        method, path = request.split()

        def declare(handler: Handler) -> Handler:
            template = path.replace("~", REPO)
            self.append(Route(operation, method, template, needs, role, audience, handler))
            return handler

        return declare
