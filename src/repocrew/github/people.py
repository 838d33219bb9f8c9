"""Signing people in with GitHub, and what they can reach."""

from pydantic import Field
from yarl import URL

from repocrew.github.client import Client, given
from repocrew.github.credentials import UserCredential
from repocrew.github.door import Caller, Door, Request
from repocrew.github.errors import Refused
from repocrew.github.models import Model, Repository, User
from repocrew.github.repo import Role


class _Grant(Model):
    access_token: str = Field("", repr=False)
    error: str = "no token"
    error_description: str = ""


class _Installation(Model):
    id: int


class Reachable(Repository):
    permissions: dict[str, bool]

    @property
    def role(self) -> Role:
        """The person's, as far as `admin`, `write` and `read` tell roles apart."""
        if self.permissions.get("admin"):
            return "admin"
        return "write" if self.permissions.get("push") else "read"


class People:
    def __init__(self, door: Door) -> None:
        self._door = door

    def authorize_url(self, client_id: str, state: str, redirect_uri: str | None = None) -> str:
        """Where to send a browser to sign in."""
        query = given(client_id=client_id, state=state, redirect_uri=redirect_uri)
        return str(URL(f"{self._door.urls.web}/login/oauth/authorize").with_query(query))

    async def exchange_code(self, client_id: str, client_secret: str, code: str) -> str:
        """The person's token. A code works once."""
        url = URL(f"{self._door.urls.web}/login/oauth/access_token")
        fields = {"client_id": client_id, "client_secret": client_secret, "code": code}
        request = Request("POST", url, fields, accept="application/json", repeatable=False)
        grant = (await self._door.send(Caller(), request)).parse(_Grant)
        if not grant.access_token:  # A refusal comes with status 200.
            reason = grant.error_description or grant.error
            raise Refused(401, f"GitHub refused the sign-in: {reason}")
        return grant.access_token

    async def user(self, token: str) -> User:
        return await self._client(token).get("/user", User)

    async def repositories(self, token: str) -> list[Reachable]:
        """Those that the person has access to and the App is installed on."""
        api = self._client(token)
        return [
            repository
            async for each in api.each("/user/installations", _Installation, key="installations")
            async for repository in api.each(
                f"/user/installations/{each.id}/repositories", Reachable, key="repositories"
            )
        ]

    def _client(self, token: str) -> Client:
        return Client(self._door, Caller(UserCredential(token)))
