"""Issues, and what pull requests share with them: comments, labels, assignees, reactions."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import zip_longest
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from repocrew.github.client import without_none
from repocrew.github.errors import NotFound
from repocrew.github.http import ApiRequest
from repocrew.github.markers import Intent, with_marker
from repocrew.github.models import Account, ApiModel, AuthoredText, LabelName, User
from repocrew.github.resource import Resource
from repocrew.github.urls import segment
from repocrew.github.write_limiter import optional_writes

State = Literal["open", "closed"]
Reactable = Literal["issue", "comment", "review_comment"]

_REACTABLE_PATHS = {
    "issue": "/issues",
    "comment": "/issues/comments",
    "review_comment": "/pulls/comments",
}
_SCOPE_QUALIFIER = re.compile(r'-?\b(?:repo|org|user|owner):(?:"[^"]*"|[^\s)]*)', re.IGNORECASE)
_TERM = re.compile(r'(?:"[^"]*"|\S)+')
_KIND_QUALIFIER = re.compile(r"(?P<negated>-?)(?:is|type):(?P<kind>issue|pr|pull-request)", re.I)
_MINIMIZE = """
mutation($id: ID!) {
  minimizeComment(input: {subjectId: $id, classifier: RESOLVED}) {
    minimizedComment { isMinimized }
  }
}"""


class IssueOrPull(AuthoredText):
    number: int
    title: str
    state: str
    labels: tuple[LabelName, ...] = ()
    assignees: Annotated[tuple[Account, ...], BeforeValidator(lambda users: users or ())] = ()
    created_at: datetime
    updated_at: datetime


class Issue(IssueOrPull):
    is_pull: Annotated[bool, BeforeValidator(bool)] = Field(False, validation_alias="pull_request")
    repository_url: str


class Comment(AuthoredText):
    created_at: datetime
    updated_at: datetime


class _IssueEvent(ApiModel):
    event: str
    actor: User | None = None
    label: LabelName = ""


class _SearchResults(ApiModel):
    items: list[Issue]


class Issues(Resource):
    async def get(self, number: int) -> Issue:
        return await self._api.get(f"/issues/{number}", Issue)

    async def create(self, title: str, body: str, intent: Intent) -> Issue:
        fields = {"title": title, "body": body}
        recent = {"state": "all", "since": intent.earliest}
        return await self._post_once(
            "/issues", fields, Issue, intent, lambda: self._api.paginate("/issues", Issue, recent)
        )

    async def update(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        state: State | None = None,
    ) -> None:
        """Changes only what is given."""
        fields = without_none(title=title, body=body, state=state)
        await self._api.write("PATCH", f"/issues/{number}", fields)

    async def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            await self._api.write("POST", f"/issues/{number}/labels", {"labels": labels})

    async def remove_label(self, number: int, label: str) -> None:
        """A label that is not there counts as removed."""
        path = f"/issues/{number}/labels/{segment(label)}"
        with suppress(NotFound):
            await self._api.write("DELETE", path)

    async def add_assignees(self, number: int, logins: Sequence[str]) -> Issue:
        """GitHub silently skips people who cannot be assigned, so check the result."""
        path = f"/issues/{number}/assignees"
        return (await self._api.write("POST", path, {"assignees": logins})).parse(Issue)

    async def comments(self, number: int) -> list[Comment]:
        """Oldest first."""
        return await self._api.get_all(f"/issues/{number}/comments", Comment)

    async def comment(self, number: int, body: str, intent: Intent) -> Comment:
        path = f"/issues/{number}/comments"
        recent = {"since": intent.earliest}
        return await self._post_once(
            path, {"body": body}, Comment, intent, lambda: self._api.paginate(path, Comment, recent)
        )

    async def update_comment(self, comment_id: int, body: str, *, marker: str) -> None:
        """`marker` is the one the comment was made with, so that it can still be found."""
        fields = {"body": with_marker(body, marker)}
        await self._api.write("PATCH", f"/issues/comments/{comment_id}", fields)

    async def minimize_comment(self, node_id: str) -> None:
        await self._api.graphql(_MINIMIZE, id=node_id)

    async def react(self, kind: Reactable, target: int) -> None:
        """Adds 👀. `target` is an issue's or pull request's number, or a comment's id."""
        path = f"{_REACTABLE_PATHS[kind]}/{target}/reactions"
        with optional_writes():
            await self._api.write("POST", path, {"content": "eyes"})

    async def labeled_by(self, number: int, label: str) -> User | None:
        """Returns who last added the label, or None if GitHub shows no such event."""
        actor = None
        async for each in self._api.paginate(f"/issues/{number}/events", _IssueEvent):
            if each.label.casefold() == label.casefold():
                actor = each.actor if each.event == "labeled" else None
        return actor

    async def search(self, query: str, limit: int = 30) -> list[Issue]:
        """Returns up to 100 matches in this repository, whatever scope the query names."""
        name = await self._current_name()
        terms, kinds = _split_kinds(_SCOPE_QUALIFIER.sub(" ", query))
        # With some tokens, GitHub refuses to search issues and pull requests in one query.
        searches = [" ".join([f"repo:{name}", f"is:{kind}", *terms]) for kind in kinds]
        found = await asyncio.gather(*(self._search(each, limit) for each in searches))
        interleaved = (issue for rank in zip_longest(*found) for issue in rank if issue)
        # `OR` can still widen a query to public repositories, or to the other kind.
        own_path = f"/repos/{name}".lower()
        own = (issue for issue in interleaved if issue.repository_url.lower().endswith(own_path))
        unique = {issue.id: issue for issue in own}
        return list(unique.values())[:limit]

    async def _search(self, query: str, limit: int) -> list[Issue]:
        url = self._api.at("").url("/search/issues", {"q": query, "per_page": limit})
        response = await self._api.send(ApiRequest("GET", url, quota="search"))
        return response.parse(_SearchResults).items


def _split_kinds(query: str) -> tuple[list[str], list[str]]:
    """Separates a query's other terms from the kinds of item that it asks for."""
    terms, kinds = [], set()
    for term in _TERM.findall(query):
        if named := _KIND_QUALIFIER.fullmatch(term):
            is_issue = named["kind"].lower() == "issue"
            kinds.add("issue" if is_issue != bool(named["negated"]) else "pull-request")
        else:
            terms.append(term)
    return terms, sorted(kinds or ("issue", "pull-request"))
