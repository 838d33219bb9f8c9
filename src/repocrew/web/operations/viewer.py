"""Who is making a request, and what they may access. Every operation is authorised here."""

import asyncio
import hmac
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

from cachetools import TTLCache

from repocrew.catalog import Crew
from repocrew.catalog.lookup import find_repository
from repocrew.catalog.policies import policy_at
from repocrew.engine.engine import Engine
from repocrew.github import GitHubError, Refused, Role, Unavailable
from repocrew.github.memo import Memo
from repocrew.settings import Policy, Settings
from repocrew.store import repositories
from repocrew.store.scopes import SYSTEM, scopes_of
from repocrew.triggers.access import at_least
from repocrew.triggers.events import Repository
from repocrew.web.operations.errors import Forbidden, Invalid, Missing

# `write` sees and controls a repository's sessions; `admin` edits what is stored there.
RequiredRole = Literal["write", "admin"]

# A GitHub login has no spaces, so none can be mistaken for this.
OPERATOR = "the operator"
# Roles are cached this long. A viewer lasts for one request, so only a stream looks them up again.
ROLE_SECONDS = 5
# Optional requests to GitHub give up this soon, so that pages and the pause work while it is down.
LOOKUP_SECONDS = 5
NO_REPOSITORY = "There is no such repository, or the App is not installed on it."
_OWNER = r"[a-z0-9][\w-]{0,99}"
_FULL_NAME = re.compile(rf"{_OWNER}/(?!\.\.?$)[\w.-]{{1,100}}", re.ASCII | re.IGNORECASE)


def is_admin_token(settings: Settings, token: str) -> bool:
    expected = settings.admin_token.get_secret_value().strip() if settings.admin_token else ""
    return bool(expected) and hmac.compare_digest(_bytes(expected), _bytes(token.strip()))


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


@dataclass(frozen=True)
class Scope:
    # This is how people write the scope, such as `repo:OWNER/NAME`.
    name: str
    # These are the stored keys of the scopes that contain it, widest first, and then its own.
    chain: tuple[str, ...]

    @classmethod
    def of(cls, repository: Repository) -> Self:
        return cls(f"repo:{repository.full_name}", scopes_of(repository))

    @classmethod
    def above_repositories(cls, key: str) -> Self:
        return cls(key, (SYSTEM,) if key == SYSTEM else (SYSTEM, key))

    @property
    def key(self) -> str:
        return self.chain[-1]

    @property
    def level(self) -> str:
        return self.key.partition(":")[0]


class Viewer:
    """The operator, or a person signed in with GitHub. Made anew for each request."""

    def __init__(self, engine: Engine, login: str, github_token: str) -> None:
        self.services = engine.services
        self.db = engine.services.db
        self.lifecycle = engine.lifecycle
        self.queues = engine.queues
        self.login = login
        self._github_token = github_token
        self._roles: Memo[int, str] = Memo(TTLCache(10_000, ROLE_SECONDS))
        self._accessible: Memo[None, list[tuple[Repository, Role]]] = Memo(
            TTLCache(1, ROLE_SECONDS)
        )

    @classmethod
    def operator(cls, engine: Engine) -> Self:
        """The caller has checked the token with `is_admin_token`."""
        return cls(engine, OPERATOR, "")

    @property
    def is_operator(self) -> bool:
        return self.login == OPERATOR

    def redact(self, repository: Repository, text: str) -> str:
        return self.services.within(repository).redact(text)

    async def role(self, repository: Repository) -> str:
        if self.is_operator:
            return "admin"
        if not (await self._system_policy()).admits(repository.owner):
            return "none"
        try:
            repo = self.services.repo(repository)
            return await self._roles.get(repository.id, lambda: repo.role(self.login))
        except Refused:
            return "none"

    async def require(self, repository: Repository, need: RequiredRole, missing: str) -> None:
        """Without write access, the viewer is told that the thing does not exist."""
        role = await self.role(repository)
        if not at_least(role, "write"):
            raise Missing(missing)
        if not at_least(role, need):
            raise Forbidden(f"That takes the admin role in {repository.full_name}.")

    async def repository(
        self, full_name: str, need: RequiredRole, *, fresh: bool = False
    ) -> Repository:
        """`fresh` asks GitHub even for a known name, which another repository may have taken."""
        if not _FULL_NAME.fullmatch(full_name):
            raise Missing(NO_REPOSITORY)
        found = await self.db.read(repositories.named, full_name)
        if found is None:
            found = await self._look_up(full_name)
        elif fresh:
            with suppress(Unavailable, TimeoutError):
                found = await asyncio.wait_for(self._look_up(full_name), LOOKUP_SECONDS) or found
        if found is None:
            raise Missing(NO_REPOSITORY)
        await self.require(found, need, NO_REPOSITORY)
        return found

    async def installed_repository(self, full_name: str) -> Repository:
        """Refuses an uninstalled repository, which `repository` allows for its history's sake."""
        found = await self.repository(full_name, "write", fresh=True)
        if not await self.db.read(repositories.is_installed, found.id):
            raise Missing(NO_REPOSITORY)
        return found

    async def repositories(self, need: RequiredRole = "write") -> list[Repository]:
        """Sorted by name. The operator gets those known so far, and `discover` finds the rest."""
        if self.is_operator:
            return await self.db.read(repositories.all_installed)
        found = await self._accessible.get(None, self._fetch_accessible)
        return [each for each, role in found if at_least(role, need)]

    async def discover(self) -> None:
        """Learns of repositories that were added or removed without an event reaching us."""
        if not self.is_operator:
            return
        github, known = self.services.github, set(await self.repositories())
        active = [each for each in await github.installations() if not each.suspended_at]
        listed = await asyncio.gather(*(github.repositories(each.id) for each in active))
        installed = {Repository.model_validate(r.model_dump()) for each in listed for r in each}
        for repository in installed - known:
            await self.db.write(repositories.remember, repository)
        if gone := {each.id for each in known} - {each.id for each in installed}:
            await self.db.write(repositories.mark_uninstalled, gone)

    async def available_crews(self, wanted: Sequence[Repository]) -> list[Crew]:
        """Returns the repositories' crews, without those that GitHub does not give in time."""

        async def read(repository: Repository) -> Crew | None:
            with suppress(GitHubError, TimeoutError):
                async with asyncio.timeout(LOOKUP_SECONDS):
                    return await self.services.catalog.current(repository)
            return None

        return [crew for crew in await asyncio.gather(*map(read, wanted)) if crew is not None]

    async def scope(self, name: str, need: RequiredRole, *, fresh: bool = False) -> Scope:
        level, _, rest = name.strip().lower().partition(":")
        if level == "repo" and _FULL_NAME.fullmatch(rest):
            return Scope.of(await self.repository(rest, need, fresh=fresh))
        if level == "org" and re.fullmatch(_OWNER, rest, re.ASCII):
            scope = Scope.above_repositories(f"org:{rest}")
        elif level == SYSTEM and not rest:
            scope = Scope.above_repositories(SYSTEM)
        else:
            raise Invalid.at("scope", "Give `system`, `org:NAME` or `repo:OWNER/NAME`.")
        if not self.is_operator:
            raise Forbidden("System and org scope are the operator's.")
        return scope

    async def stored_scope(self, key: str, need: RequiredRole, missing: str) -> Scope:
        """Authorises access to the stored scope of something that was asked for by its id."""
        level, _, rest = key.partition(":")
        if level == "repo" and (repository := await self.db.read(repositories.get, int(rest))):
            await self.require(repository, need, missing)
            return Scope.of(repository)
        if not self.is_operator:
            raise Missing(missing)
        return Scope.above_repositories(key)

    async def listed_scopes(self, name: str | None, need: RequiredRole = "write") -> list[str]:
        """Returns the key of the scope named, or else the keys of all that the viewer may see."""
        if name:
            return [(await self.scope(name, need)).key]
        if self.is_operator:
            return [SYSTEM]
        return [Scope.of(each).key for each in await self.repositories(need)]

    async def _system_policy(self) -> Policy:
        """Anyone can install a public App, so its `allowed_owners` decides who gets in at all."""
        environment = self.services.catalog.environment
        return await self.db.read(policy_at, environment, [SYSTEM])

    async def _look_up(self, full_name: str) -> Repository | None:
        found = await find_repository(self.services.github, self.db, full_name)
        if found is None and (known := await self.db.read(repositories.named, full_name)):
            await self.db.write(repositories.mark_uninstalled, [known.id])
        return found

    async def _fetch_accessible(self) -> list[tuple[Repository, Role]]:
        theirs = await self.services.github.user_auth.repositories(self._github_token)
        policy = await self._system_policy()
        theirs = [each for each in theirs if policy.admits(each.full_name.partition("/")[0])]
        roles = {each.id: each.role for each in theirs}
        known = await self.db.read(repositories.with_ids, roles)
        names = {(each.id, each.full_name) for each in known}
        if new := [each.full_name for each in theirs if (each.id, each.full_name) not in names]:
            await asyncio.gather(*map(self._look_up, new))
            known = await self.db.read(repositories.with_ids, roles)
        return [(each, roles[each.id]) for each in known]
