"""Signing people in with GitHub, and what they can reach."""

from pydantic import Field
from yarl import URL

from repocrew.github.client import ApiClient, without_none
from repocrew.github.credentials import UserCredential
from repocrew.github.errors import Refused
from repocrew.github.http import ApiRequest, Caller, HttpClient
from repocrew.github.models import ApiModel, RepositoryInfo, User
from repocrew.github.repo import Role


class _Grant(ApiModel):
    access_token: str = Field("", repr=False)
    error: str = "no token"
    error_description: str = ""


class _Installation(ApiModel):
    id: int


class UserRepository(RepositoryInfo):
    permissions: dict[str, bool]

    @property
    def role(self) -> Role:
        """The person's role, rounded down to `admin`, `write` or `read`."""
        if self.permissions.get("admin"):
            return "admin"
        return "write" if self.permissions.get("push") else "read"


class UserAuth:
    def __init__(self, http: HttpClient) -> None:
        self._http = http

    def authorize_url(self, client_id: str, state: str, redirect_uri: str | None = None) -> str:
        """Where to send a browser to sign in."""
        query = without_none(client_id=client_id, state=state, redirect_uri=redirect_uri)
        return str(URL(f"{self._http.urls.web}/login/oauth/authorize").with_query(query))

    async def exchange_code(self, client_id: str, client_secret: str, code: str) -> str:
        """Returns the person's token. A code works once."""
        url = URL(f"{self._http.urls.web}/login/oauth/access_token")
        fields = {"client_id": client_id, "client_secret": client_secret, "code": code}
        request = ApiRequest("POST", url, fields, accept="application/json", repeatable=False)
        grant = (await self._http.send(Caller(), request)).parse(_Grant)
        if not grant.access_token:  # A refusal comes with status 200.
            reason = grant.error_description or grant.error
            raise Refused(401, f"GitHub refused the sign-in: {reason}")
        return grant.access_token

    async def user(self, token: str) -> User:
        return await self._client(token).get("/user", User)

    async def repositories(self, token: str) -> list[UserRepository]:
        """Returns the repositories that both the person and the App have access to."""
        api = self._client(token)
        repositories = []
        installations = await api.get_all("/user/installations", _Installation, key="installations")
        for installation in installations:
            path = f"/user/installations/{installation.id}/repositories"
            repositories += await api.get_all(path, UserRepository, key="repositories")
        return repositories

    def _client(self, token: str) -> ApiClient:
        return ApiClient(self._http, Caller(UserCredential(token)))
