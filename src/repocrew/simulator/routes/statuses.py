"""Commit statuses, which CI services outside GitHub Actions report."""

from typing import Annotated, Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator.errors import ApiError, Json
from repocrew.simulator.routes.commits import commit_named
from repocrew.simulator.routing import ApiCall, Form, Routes, reply
from repocrew.simulator.serializers import accounts, repos
from repocrew.simulator.state import CommitStatus, Role

route = Routes()


class NewStatus(Form):
    state: Literal["error", "failure", "pending", "success"]
    context: str = "default"
    description: Annotated[str, Field(max_length=140)] | None = None
    target_url: str | None = None


def _serialize(status: CommitStatus) -> Json:
    return accounts.dated(status) | {
        "url": f"{status.repo.url}/statuses/{status.sha}",
        "avatar_url": accounts.user(status.creator)["avatar_url"],
        "state": status.state,
        "context": status.context,
        "description": status.description,
        "target_url": status.target_url,
    }


@route("repos/create-commit-status", "POST ~/statuses/{sha}", "statuses:write", Role.WRITE)
async def create_status(call: ApiCall) -> web.Response:
    repo, form = call.repo, call.form(NewStatus)
    if (sha := await repo.git.find(call.params["sha"], "commit")) is None:
        raise ApiError(422, f"No commit found for SHA: {call.params['sha']}")
    status = CommitStatus(
        id=call.hub.next_id(), repo=repo, sha=sha, creator=call.user, **form.model_dump()
    )
    repo.statuses.setdefault(sha, {})[form.context.lower()] = status
    return reply(_serialize(status) | {"creator": accounts.user(call.user)}, 201)


@route("repos/get-combined-status-for-ref", "GET ~/commits/{ref}/status", "statuses:read")
async def combined_status(call: ApiCall) -> web.Response:
    repo = call.repo
    sha = await commit_named(repo, call.params["ref"], 404)
    latest = list(repo.statuses.get(sha, {}).values())
    states = {status.state for status in latest}
    if states & {"error", "failure"}:
        state = "failure"
    else:
        state = "success" if states == {"success"} else "pending"
    return call.page(
        latest,
        _serialize,
        "statuses",
        state=state,
        sha=sha,
        repository=repos.repository(repo),
        commit_url=f"{repo.url}/commits/{sha}",
        url=f"{repo.url}/commits/{sha}/status",
    )
