"""The GraphQL API. A callable value is resolved by calling it with the field's arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import TypeVar

import graphql
from aiohttp import web

from repocrew.simulator.errors import ApiError, Json
from repocrew.simulator.gateway import authenticate
from repocrew.simulator.routing import ApiCall, Form, reply
from repocrew.simulator.serializers import pulls
from repocrew.simulator.state import (
    Account,
    IssueComment,
    Role,
    SimPull,
    SimRepo,
    SimReviewComment,
    SimThread,
)

T = TypeVar("T")
Node = SimThread | IssueComment | SimReviewComment
web_routes = web.RouteTableDef()
ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}


class Operation(Form):
    query: str
    variables: Json | None = None
    operationName: str | None = None


@cache
def schema() -> graphql.GraphQLSchema:
    return graphql.build_schema((files("repocrew.simulator") / "schema.graphql").read_text())


@lru_cache(maxsize=64)
def _parse_and_validate(query: str) -> tuple[graphql.DocumentNode, list[graphql.GraphQLError]]:
    document = graphql.parse(query)
    return document, graphql.validate(schema(), document)


def _connection(items: Sequence[T], serialize: Callable[[T], Json]) -> Callable[..., Json]:
    def page(
        _: object, first: int | None = None, after: str | None = None, last: int | None = None
    ) -> Json:
        size = first or last
        if size is None or not 0 < size <= 100 or (first and last):
            raise ApiError(422, "You must provide either `first` or `last`, from 1 to 100.")
        if after and not after.isdecimal():
            raise ApiError(422, f"`{after}` does not appear to be a valid cursor.")
        start = max(int(after or 0), len(items) - size if last else 0)
        shown = items[start : start + size]
        return {
            "nodes": [serialize(item) for item in shown],
            "totalCount": len(items),
            "pageInfo": {
                "hasNextPage": start + size < len(items),
                "hasPreviousPage": start > 0,
                "startCursor": str(start + 1) if shown else None,
                "endCursor": str(start + len(shown)) if shown else None,
            },
        }

    return page


def _actor(account: Account) -> Json:
    """Unlike REST, GraphQL gives a bot's login without its `[bot]`."""
    return {"__typename": account.type, "login": account.login.removesuffix("[bot]")}


@dataclass(frozen=True)
class RootResolver:
    call: ApiCall

    def repository(self, _: object, owner: str, name: str) -> Json:
        repo = self.call.hub.repos.get(f"{owner}/{name}".lower())
        if repo is None or not self.call.caller.can_read(repo):
            raise ApiError(
                404, f"Could not resolve to a Repository with the name '{owner}/{name}'."
            )
        return {
            "id": repo.node_id,
            "object": lambda _, oid: self._commit(repo, oid),
            "pullRequest": lambda _, number: self._pull(repo, number),
        }

    def node(self, _: object, id: str) -> Json:
        record = self._find(id)
        return self._thread(record) if isinstance(record, SimThread) else self._comment(record)

    def resolveReviewThread(self, _: object, input: Json) -> Json:
        return input | self._resolve(input["threadId"], self.call.user)

    def unresolveReviewThread(self, _: object, input: Json) -> Json:
        return input | self._resolve(input["threadId"], None)

    def minimizeComment(self, _: object, input: Json) -> Json:
        comment = self._find(input["subjectId"])
        if isinstance(comment, SimThread):
            raise ApiError(404, f"Could not resolve to a comment with the id '{comment.node_id}'.")
        self.call.caller.require_permission("issues|pull_requests:write")
        self.call.require_author_or(Role.TRIAGE, comment)
        comment.minimized_reason = input["classifier"].lower().replace("_", "-")
        return input | {"minimizedComment": self._comment(comment)}

    def _find(self, node_id: str) -> Node:
        number = node_id.rpartition("_")[2]
        record = self.call.hub.records.get(int(number)) if number.isdecimal() else None
        if isinstance(record, Node) and record.node_id == node_id:
            self.call.caller.require_permission("issues|pull_requests:read")
            repo = record.pull.repo if isinstance(record, SimThread) else record.repo
            if self.call.caller.can_read(repo):
                return record
        raise ApiError(404, f"Could not resolve to a node with the global id of '{node_id}'.")

    def _resolve(self, node_id: str, resolver: Account | None) -> Json:
        thread = self._find(node_id)
        if not isinstance(thread, SimThread):
            raise ApiError(404, f"Could not resolve to a review thread with the id '{node_id}'.")
        self.call.caller.require_permission("pull_requests:write")
        self.call.caller.require_permission("contents:write")
        self.call.require_author_or(Role.WRITE, thread.pull)
        if bool(thread.resolved_by) != bool(resolver):
            thread.resolved_by = resolver
            action = "resolved" if resolver else "unresolved"
            self.call.events.thread(action, thread)
        return {"thread": self._thread(thread)}

    async def _commit(self, repo: SimRepo, oid: str) -> Json | None:
        self.call.caller.require_permission("contents:read")
        if await repo.git.find(oid, "commit") != oid:
            return None

        async def blame(_: object, path: str) -> Json:
            ranges = [
                {"commit": await self._commit(repo, sha), "startingLine": first, "endingLine": last}
                for sha, first, last in await repo.git.blame(oid, path)
            ]
            return {"ranges": ranges}

        commit = await repo.git.commit(oid)
        return {
            "__typename": "Commit",
            "oid": oid,
            "author": {"name": commit.author.name},
            "authoredDate": commit.author.date,
            "messageHeadline": commit.message.partition("\n")[0],
            "blame": blame,
        }

    def _pull(self, repo: SimRepo, number: int) -> Json:
        self.call.caller.require_permission("pull_requests:read")
        pull = repo.issues.get(number)
        if not isinstance(pull, SimPull):
            raise ApiError(404, f"Could not resolve to a PullRequest with the number of {number}.")
        published = (c.thread for c in pull.review_comments if c.review.state != "PENDING")
        threads = _connection(list(dict.fromkeys(published)), self._thread)
        return {"id": pull.node_id, "number": number, "reviewThreads": threads}

    def _thread(self, thread: SimThread) -> Json:
        original, current = thread.original, thread.current
        return {
            "__typename": "PullRequestReviewThread",
            "id": thread.node_id,
            "isResolved": thread.resolved_by is not None,
            "resolvedBy": thread.resolved_by and {"login": thread.resolved_by.login},
            "isOutdated": current is None,
            "path": original.path,
            "diffSide": original.side,
            "line": current and current.line,
            "startLine": current and current.start_line,
            "originalLine": original.line,
            "originalStartLine": original.start_line,
            "comments": _connection(thread.comments, self._comment),
        }

    def _comment(self, comment: IssueComment | SimReviewComment) -> Json:
        data: Json = {
            "__typename": "IssueComment",
            "id": comment.node_id,
            "fullDatabaseId": str(comment.id),
            "author": _actor(comment.user),
            "viewerDidAuthor": comment.user is self.call.user,
            "body": comment.body,
            "createdAt": comment.created_at,
            "updatedAt": comment.updated_at,
            "lastEditedAt": comment.updated_at if comment.updated_at > comment.created_at else None,
            "isMinimized": comment.minimized_reason is not None,
            "minimizedReason": comment.minimized_reason,
        }
        if isinstance(comment, IssueComment):
            return data
        rest = pulls.review_comment(comment)
        return data | {
            "__typename": "PullRequestReviewComment",
            "url": rest["html_url"],
            "path": rest["path"],
            "line": rest["line"],
            "originalLine": rest["original_line"],
            "diffHunk": rest["diff_hunk"],
            "outdated": comment.thread.current is None,
        }


def _explain(error: graphql.GraphQLError) -> Json:
    cause = error.original_error
    if isinstance(cause, ApiError):
        return {"type": ERROR_TYPES[cause.status], **error.formatted}
    if cause is None or isinstance(cause, graphql.GraphQLError):
        return dict(error.formatted)
    raise cause


@web_routes.post("/api/graphql")
async def execute(request: web.Request) -> web.Response:
    call = await authenticate(request)
    if call.caller.account is None:
        raise ApiError(401, "This endpoint requires you to be authenticated.")
    operation = call.form(Operation)
    try:
        document, problems = _parse_and_validate(operation.query)
    except graphql.GraphQLSyntaxError as error:
        return reply({"errors": [_explain(error)]})
    if problems:
        return reply({"errors": [_explain(problem) for problem in problems]})
    result = graphql.execute(
        schema(),
        document,
        RootResolver(call),
        variable_values=operation.variables,
        operation_name=operation.operationName,
    )
    if not isinstance(result, graphql.ExecutionResult):
        result = await result
    errors = {"errors": [_explain(error) for error in result.errors]} if result.errors else {}
    return reply({"data": result.data, **errors})
