"""The App itself: installations, their tokens, and the delivery log."""

import json
import secrets
import time
from functools import partial
from itertools import islice
from typing import Annotated, Literal

from aiohttp import web
from pydantic import Field

from repocrew.simulator import installations
from repocrew.simulator.auth import credential
from repocrew.simulator.deliveries import Attempt
from repocrew.simulator.errors import ApiError, Json, not_found
from repocrew.simulator.events import Events
from repocrew.simulator.git import timestamp
from repocrew.simulator.hub import APP_ID
from repocrew.simulator.routing import ApiCall, Form, Routes, no_content, reply
from repocrew.simulator.serializers import accounts, repos
from repocrew.simulator.state import SimInstallation, SimRepo, Token

route = Routes()
TOKEN_SECONDS = 3600


class TokenRequest(Form):
    repositories: Annotated[list[str], Field(max_length=500)] = Field(default_factory=list)
    repository_ids: Annotated[list[int], Field(max_length=500)] = Field(default_factory=list)
    permissions: dict[str, Literal["read", "write"]] = Field(default_factory=dict)


def _all_installations(call: ApiCall) -> list[SimInstallation]:
    return [account.installation for account in call.hub.accounts.values() if account.installation]


def _installation(call: ApiCall) -> SimInstallation:
    return call.hub.get(SimInstallation, call.params["installation_id"])


@route("apps/get-authenticated", "GET /app", audience="app")
async def get_app(call: ApiCall) -> web.Response:
    return reply(accounts.app(call.hub) | {"client_id": call.hub.credentials.client_id})


@route("apps/create-from-manifest", "POST /app-manifests/{code}/conversions")
async def convert_manifest(call: ApiCall) -> web.Response:
    if call.params["code"] not in call.hub.manifest_codes:
        raise not_found()
    call.hub.manifest_codes.remove(call.params["code"])
    names = ("client_id", "client_secret", "webhook_secret", "pem")
    return reply(accounts.app(call.hub) | {n: getattr(call.hub.credentials, n) for n in names}, 201)


@route("apps/list-installations", "GET /app/installations", audience="app")
async def list_installations(call: ApiCall) -> web.Response:
    return call.page(_all_installations(call), partial(accounts.installation, call.hub))


@route("apps/get-installation", "GET /app/installations/{installation_id}", audience="app")
async def get_installation(call: ApiCall) -> web.Response:
    return reply(accounts.installation(call.hub, _installation(call)))


@route("apps/get-repo-installation", "GET ~/installation", audience="app or people")
async def get_repo_installation(call: ApiCall) -> web.Response:
    is_visible = call.caller.has_jwt or call.caller.can_read(call.repo)
    if call.repo.installation is None or not is_visible:
        raise not_found()
    return reply(accounts.installation(call.hub, call.repo.installation))


@route(
    "apps/delete-installation",
    "DELETE /app/installations/{installation_id}",
    audience="app or people",
)
async def uninstall(call: ApiCall) -> web.Response:
    installation = _installation(call)
    if not (call.caller.has_jwt or installation.account.is_administered_by(call.user)):
        raise not_found()
    installations.uninstall(Events(call.hub, call.caller.account or call.hub.bot), installation)
    return no_content()


@route(
    "apps/create-installation-access-token",
    "POST /app/installations/{installation_id}/access_tokens",
    audience="app",
)
async def create_token(call: ApiCall) -> web.Response:
    installation, form = _installation(call), call.form(TokenRequest)
    owner = installation.account.login
    named = [call.hub.repos.get(f"{owner}/{name}".lower()) for name in form.repositories]
    ids = {*form.repository_ids, *(repo.id if repo else 0 for repo in named)}
    if not ids <= installation.repos.keys():
        raise ApiError(
            422,
            "There is at least one repository that does not exist "
            "or is not accessible to the parent installation.",
        )
    granted = call.hub.app.permissions
    if any(granted.get(name) not in (v, "write") for name, v in form.permissions.items()):
        raise ApiError(422, "The permissions requested are not granted to this installation.")
    token = Token(
        installation=installation,
        permissions=(form.permissions or granted) | {"metadata": "read"},
        repo_ids=ids or None,
        expires=time.time() + TOKEN_SECONDS,
    )
    secret = f"ghs_{APP_ID}_eyJ" + ".".join(secrets.token_urlsafe(n) for n in (27, 285, 64))
    call.hub.tokens[secret] = token
    answer: Json = {
        "token": secret,
        "expires_at": timestamp(token.expires),
        "permissions": token.permissions,
        "repository_selection": "selected",
    }
    if ids:
        answer["repositories"] = [repos.repository(installation.repos[each]) for each in ids]
    return reply(answer, 201)


def _token(call: ApiCall) -> Token:
    if call.caller.token is None:
        raise ApiError(403, "You must authenticate with an installation access token.")
    return call.caller.token


@route("apps/revoke-installation-access-token", "DELETE /installation/token")
async def revoke_token(call: ApiCall) -> web.Response:
    _token(call)
    del call.hub.tokens[credential(call.request.headers["Authorization"])]
    return no_content()


@route("apps/list-repos-accessible-to-installation", "GET /installation/repositories")
async def list_own_repositories(call: ApiCall) -> web.Response:
    token = _token(call)
    covered = [repo for repo in token.installation.repos.values() if token.covers(repo)]
    return call.page(covered, repos.repository, "repositories")


def _granted(call: ApiCall, installation: SimInstallation) -> list[SimRepo]:
    return [repo for repo in installation.repos.values() if repo.granted_role(call.user)]


@route(
    "apps/list-installations-for-authenticated-user", "GET /user/installations", audience="people"
)
async def list_user_installations(call: ApiCall) -> web.Response:
    reachable = [each for each in _all_installations(call) if _granted(call, each)]
    return call.page(reachable, partial(accounts.installation, call.hub), "installations")


@route(
    "apps/list-installation-repos-for-authenticated-user",
    "GET /user/installations/{installation_id}/repositories",
    audience="people",
)
async def list_user_repositories(call: ApiCall) -> web.Response:
    def serialize(repo: SimRepo) -> Json:
        return repos.repository(repo) | {"permissions": repos.permissions(repo.role(call.user))}

    if not (granted := _granted(call, _installation(call))):
        raise not_found()
    return call.page(granted, serialize, "repositories")


def _log_entry(attempt: Attempt) -> Json:
    delivery = attempt.delivery
    return {
        "id": attempt.id,
        "guid": delivery.guid,
        "event": delivery.event,
        "action": delivery.action,
        "installation_id": delivery.installation_id,
        "repository_id": delivery.repository_id,
        "delivered_at": attempt.delivered_at,
        "redelivery": attempt.redelivery,
        "duration": attempt.duration,
        "status": attempt.outcome,
        "status_code": attempt.status,
    }


def _attempt(call: ApiCall) -> Attempt:
    attempts, number = call.hub.webhooks.attempts, int(call.params["delivery_id"])
    if not 0 < number <= len(attempts) or attempts[number - 1].status is None:
        raise not_found()
    return attempts[number - 1]


@route("apps/get-webhook-config-for-app", "GET /app/hook/config", audience="app")
async def get_webhook_config(call: ApiCall) -> web.Response:
    return reply({"url": call.hub.webhooks.url, "content_type": "json", "secret": "********"})


@route("apps/list-webhook-deliveries", "GET /app/hook/deliveries", audience="app")
async def list_deliveries(call: ApiCall) -> web.Response:
    attempts = call.hub.webhooks.attempts
    # An attempt that got no answer counts as neither a success nor a failure.
    filters = {"success": range(200, 400), "failure": range(400, 600)}
    wanted = filters.get(call.query.get("status", ""), range(600))
    older = reversed(attempts[: call.query_int("cursor", len(attempts))])
    found = list(islice((each for each in older if each.status in wanted), call.per_page + 1))
    response = reply([_log_entry(attempt) for attempt in found[: call.per_page]])
    if len(found) > call.per_page:
        response.headers["Link"] = call.link("next", cursor=found[-1].id)
    return response


@route("apps/get-webhook-delivery", "GET /app/hook/deliveries/{delivery_id}", audience="app")
async def get_delivery(call: ApiCall) -> web.Response:
    attempt = _attempt(call)
    sent = {"headers": attempt.delivery.headers, "payload": json.loads(attempt.delivery.body)}
    received = {"headers": {}, "payload": ""}
    return reply(_log_entry(attempt) | {"request": sent, "response": received})


@route(
    "apps/redeliver-webhook-delivery",
    "POST /app/hook/deliveries/{delivery_id}/attempts",
    audience="app",
)
async def redeliver(call: ApiCall) -> web.Response:
    call.hub.webhooks.attempt(_attempt(call).delivery, redelivery=True)
    return reply({}, 202)
