"""One repository, reached with a token that is limited to it."""

import base64
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from repocrew.github.actions import Actions
from repocrew.github.checks import Checks
from repocrew.github.errors import NotFound
from repocrew.github.git import GitData
from repocrew.github.history import CommitLog
from repocrew.github.http import Credential, Guard
from repocrew.github.issues import Issues
from repocrew.github.models import ApiModel, RepositoryInfo, Text
from repocrew.github.pulls import ChangesCache, Pulls
from repocrew.github.releases import Releases
from repocrew.github.resource import RepoContext
from repocrew.github.reviews import Reviews
from repocrew.github.urls import segment

Role = Literal["none", "read", "triage", "write", "maintain", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""The roles, from the weakest to the strongest."""


class Label(ApiModel):
    name: str
    description: Text = ""


class _Permission(ApiModel):
    permission: Role
    role_name: Text = ""


@dataclass(frozen=True)
class GitRemote:
    url: str
    env: dict[str, str] = field(repr=False)
    """Authenticates git for at least five minutes, with no token in arguments or files."""


class Repo:
    def __init__(self, context: RepoContext, credential: Credential, changes: ChangesCache) -> None:
        self._context = context
        self._api = context.api
        self._credential = credential
        self._changes = changes
        self.id = context.repository_id
        self.full_name = context.full_name
        self.issues = Issues(context)
        self.pulls = Pulls(context, changes)
        self.reviews = Reviews(context)
        self.checks = Checks(context)
        self.git = GitData(context)
        self.history = CommitLog(context)
        self.actions = Actions(context)
        self.releases = Releases(context)

    def guarded(self, check: Guard) -> "Repo":
        """Returns a view that awaits `check` right before each write is sent, after any waiting.

        What `check` raises stops the write and reaches the caller.
        """
        api = replace(self._api, caller=replace(self._api.caller, guard=check))
        return Repo(replace(self._context, api=api), self._credential, self._changes)

    async def info(self) -> RepositoryInfo:
        return await self._api.get("", RepositoryInfo)

    async def languages(self) -> dict[str, int]:
        """Returns the bytes of code in each language."""
        return await self._api.get("/languages", dict[str, int])

    async def labels(self) -> list[Label]:
        return await self._api.get_all("/labels", Label)

    async def role(self, login: str) -> Role:
        """A custom role counts as the permission it is based on."""
        try:
            access = await self._api.get(f"/collaborators/{segment(login)}/permission", _Permission)
        except NotFound:
            return "none"
        return next((role for role in ROLES if role == access.role_name), access.permission)

    async def git_remote(self, *, renew: bool = False) -> GitRemote:
        """Pass `renew` after a failure, since git does not say whether the token expired."""
        if renew:
            self._credential.discard(await self._credential.token())
        urls = self._api.http.urls
        secret = base64.b64encode(f"x-access-token:{await self._credential.token()}".encode())
        env = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{urls.web}/.extraheader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret.decode()}",
        }
        return GitRemote(urls.clone(self.full_name), env)
