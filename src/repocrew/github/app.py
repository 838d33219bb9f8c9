"""GitHub as the App sees it: its identity, installations and deliveries."""

from collections.abc import AsyncIterator, Callable
from datetime import datetime
from typing import Any, Self

from cachetools import Cache
from pydantic import AliasChoices, AliasPath, Field

from repocrew.github.client import ApiClient
from repocrew.github.credentials import (
    AppCredential,
    InstallationCredential,
    InstallationTokens,
    TokenScope,
)
from repocrew.github.errors import NoAccess, NotFound
from repocrew.github.http import Caller, HttpClient
from repocrew.github.memo import Memo
from repocrew.github.models import ApiModel, Identity, RepositoryInfo
from repocrew.github.pacing import RetryPolicy, Throttle
from repocrew.github.pulls import changes_cache
from repocrew.github.repo import Repo
from repocrew.github.resource import RepoContext
from repocrew.github.urls import Urls, repository_path, segment
from repocrew.github.user_auth import UserAuth
from repocrew.github.write_limiter import WriteLimiter, WriteLimits


class Installation(ApiModel):
    id: int
    owner: str = Field(
        "",
        validation_alias=AliasChoices(AliasPath("account", "login"), AliasPath("account", "slug")),
    )
    permissions: dict[str, str]
    """The permissions that the owner has accepted. The App may ask for more."""
    suspended_at: datetime | None = None
    target_type: str = ""

    @property
    def is_organization(self) -> bool:
        return self.target_type == "Organization"


class InstalledRepository(RepositoryInfo):
    installation_id: int


class DeliveryAttempt(ApiModel):
    """One attempt to deliver a webhook. A redelivery has a new `id` and the same `guid`."""

    id: int
    guid: str
    delivered_at: datetime
    redelivery: bool = False
    status_code: int
    event: str
    action: str | None = None
    repository_id: int | None = None
    status: str = ""
    """GitHub's words for the outcome, such as "timed out"."""

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status_code < 300


class _DeliveryDetails(ApiModel):
    payload: dict[str, Any] | None = Field(None, validation_alias=AliasPath("request", "payload"))


class _WebhookConfig(ApiModel):
    url: str = ""


class _Membership(ApiModel):
    state: str


class GitHub:
    """Create one per process, inside the event loop. A bad URL or key raises `ValueError`."""

    def __init__(
        self,
        api_url: str,
        app_id: int | str,
        private_key: str,
        *,
        writes_per_minute: int = 80,
        retry_policy: RetryPolicy | None = None,
        on_token: Callable[[str], None] | None = None,
    ) -> None:
        self.urls = Urls.from_api_url(api_url)
        credential = AppCredential(app_id, private_key)
        self._http = HttpClient(self.urls, retry_policy or RetryPolicy())
        self._app = ApiClient(self._http, Caller(credential))
        self._tokens = InstallationTokens(self._app, on_token)
        self._throttles: dict[int, Throttle] = {}
        self.write_limits = WriteLimits(writes_per_minute)
        self.requests = self._http.requests
        self._identity: Memo[None, Identity] = Memo(Cache(1))
        self._changes = changes_cache()
        self.user_auth = UserAuth(self._http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.close()

    async def identity(self) -> Identity:
        return await self._identity.get(None, lambda: self._app.get("/app", Identity))

    async def subscriptions(self) -> tuple[str, ...]:
        """The events that the App is sent now. Its owner can change them while we run."""
        return (await self._app.get("/app", Identity)).events

    def repo(self, installation_id: int, repo_id: int, full_name: str) -> Repo:
        """Makes no request. A name from before a rename still works."""
        scope = TokenScope(installation_id, repo_id)
        api = self._client(scope).at(f"/repos/{repository_path(full_name)}")
        context = RepoContext(api, repo_id, full_name, self.identity)
        return Repo(context, InstallationCredential(self._tokens, scope), self._changes)

    async def find_repository(self, full_name: str) -> InstalledRepository | None:
        """Returns None unless the repository exists and the App is installed on it."""
        if (installation := await self.installation_for(full_name)) is None:
            return None
        try:
            path = f"/repos/{repository_path(full_name)}"
            api = self._client(TokenScope(installation.id, read_permission="metadata"))
            repository = await api.get(path, RepositoryInfo)
        except (NotFound, NoAccess):
            return None
        return InstalledRepository(installation_id=installation.id, **dict(repository))

    async def installation_for(self, full_name: str) -> Installation | None:
        try:
            path = f"/repos/{repository_path(full_name)}/installation"
            return await self._app.get(path, Installation)
        except NotFound:
            return None

    async def installations(self) -> list[Installation]:
        return await self._app.get_all("/app/installations", Installation)

    async def repositories(self, installation_id: int) -> list[InstalledRepository]:
        api = self._client(TokenScope(installation_id, read_permission="metadata"))
        listing = api.paginate("/installation/repositories", RepositoryInfo, key="repositories")
        return [
            InstalledRepository(installation_id=installation_id, **dict(repository))
            async for repository in listing
        ]

    async def is_team_member(self, installation_id: int, team: str, login: str) -> bool:
        """`team` is `org/team`. Raises `NoAccess` if the installation may not read members."""
        org, _, slug = team.partition("/")
        api = self._client(TokenScope(installation_id, read_permission="members"))
        try:
            path = f"/orgs/{segment(org)}/teams/{segment(slug)}/memberships/{segment(login)}"
            return (await api.get(path, _Membership)).state == "active"
        except NotFound:
            return False

    async def deliveries(self, since: datetime) -> AsyncIterator[DeliveryAttempt]:
        """Yields the delivery log, newest first, back to `since`."""
        async for delivery in self._app.paginate("/app/hook/deliveries", DeliveryAttempt):
            # The log's times may be cut to whole seconds.
            if delivery.delivered_at < since.replace(microsecond=0):
                return
            yield delivery

    async def delivery_payload(self, delivery_id: int) -> dict[str, Any]:
        path = f"/app/hook/deliveries/{delivery_id}"
        return (await self._app.get(path, _DeliveryDetails, conditional=False)).payload or {}

    async def webhook_url(self) -> str:
        """Returns an empty string if the App's webhook is switched off."""
        try:
            return (await self._app.get("/app/hook/config", _WebhookConfig)).url
        except NotFound:
            return ""

    async def redeliver(self, delivery_id: int) -> None:
        await self._app.write("POST", f"/app/hook/deliveries/{delivery_id}/attempts")

    def _client(self, scope: TokenScope) -> ApiClient:
        installation_id = scope.installation_id
        if installation_id not in self._throttles:
            self._throttles[installation_id] = Throttle(
                WriteLimiter(self.write_limits, installation_id)
            )
        caller = Caller(
            InstallationCredential(self._tokens, scope),
            self._throttles[installation_id],
            cache_key=scope,
            mints_tokens=True,
            repository_id=scope.repository_id,
        )
        return ApiClient(self._http, caller)
