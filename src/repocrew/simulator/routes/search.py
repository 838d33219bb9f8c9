"""Searching issues and pull requests."""

import re
from collections import defaultdict

from aiohttp import web

from repocrew.simulator.errors import ApiError, invalid
from repocrew.simulator.routing import ApiCall, Routes
from repocrew.simulator.serializers import issues
from repocrew.simulator.state import SimIssue, SimPull, SimRepo

route = Routes()
TERM = re.compile(r'(-?)(?:(\w+):)?(?:"([^"]*)"|(\S+))')
FACETS = ("is", "type", "state", "label", "author", "assignee", "commenter", "no")
MAX_QUERY_CHARACTERS = 256
MAX_RESULTS = 1000


def _facets(issue: SimIssue) -> dict[str, set[str]]:
    kinds = {"pr", "pull-request"} if isinstance(issue, SimPull) else {"issue"}
    if isinstance(issue, SimPull):
        kinds |= {"merged" if issue.merged_by else "unmerged", *(["draft"] if issue.draft else [])}
    facets = {
        "is": {issue.state, *kinds},
        "type": kinds,
        "state": {issue.state},
        "label": {label.name.lower() for label in issue.labels},
        "author": {issue.user.login.lower()},
        "assignee": {person.login.lower() for person in issue.assignees},
        "commenter": {comment.user.login.lower() for comment in issue.comments},
    }
    return facets | {"no": {name for name, values in facets.items() if not values}}


def _matches(issue: SimIssue, terms: list[tuple[bool, str, str]], places: list[str]) -> bool:
    comments = "\n".join(comment.body or "" for comment in issue.comments)
    parts = {"title": issue.title, "body": issue.body or "", "comments": comments}
    text = "\n".join(parts.get(place, "") for place in places or parts).lower()
    facets = _facets(issue)

    def has(name: str, value: str) -> bool:
        return bool(facets[name] & set(value.split(","))) if name else value in text

    return all(has(name, value) != negated for negated, name, value in terms)


def _scope(call: ApiCall, names: list[str], owners: list[str]) -> list[SimRepo]:
    """Return the repositories to search: the union of the `repo:`, `org:` and `user:` terms."""

    def searchable(repo: SimRepo | None) -> bool:
        return repo is not None and (not repo.private or call.caller.can_read(repo))

    if not all(searchable(call.hub.repos.get(name)) for name in names):
        raise invalid("Search", "q", "The listed users and repositories cannot be searched.")
    found = {call.hub.repos[name] for name in names}
    if owners or not names:
        every = filter(searchable, call.hub.repos.values())
        found |= {repo for repo in every if not owners or repo.owner.login.lower() in owners}
    return list(found)


@route("search/issues-and-pull-requests", "GET /search/issues")
async def search_issues(call: ApiCall) -> web.Response:
    terms: list[tuple[bool, str, str]] = []
    scopes: defaultdict[str, list[str]] = defaultdict(list)
    for minus, name, quoted, bare in TERM.findall(call.query.get("q", "").lower()):
        value = quoted or bare
        if name in ("repo", "org", "user", "in", "sort") and not minus:
            scopes[name] += value.split(",")
        elif name in FACETS:
            terms.append((bool(minus), name, value))
        else:
            terms.append((bool(minus), "", f"{name}:{value}" if name else value))
    if not terms and not scopes:
        raise invalid("Search", "q")
    required = {f"{name}:{value}" for negated, name, value in terms if not negated}
    names_kind = required & {"is:issue", "is:pull-request"}
    if call.hub.app.search_needs_kind and call.caller.token and not names_kind:
        raise ApiError(422, "Query must include 'is:issue' or 'is:pull-request'")
    if len(" ".join(value for _, name, value in terms if not name)) > MAX_QUERY_CHARACTERS:
        raise invalid("Search", "q", "The search is longer than 256 characters.")
    found = [
        issue
        for repo in _scope(call, scopes["repo"], scopes["org"] + scopes["user"])
        for issue in repo.issues.values()
        if _matches(issue, terms, scopes["in"])
    ]
    return call.page(
        call.ordered(found, call.query.get("order", "desc"))[:MAX_RESULTS],
        lambda issue: issues.issue(issue) | {"score": 1.0},
        "items",
        incomplete_results=False,
        search_type="lexical",
    )
