"""Caches an owner's shared agents, from its `.github` repository, for events to read."""

from cachetools import LRUCache

from repocrew.agents.files import AgentFile
from repocrew.catalog.files import AgentFileCache
from repocrew.catalog.lookup import find_repository, repo_of
from repocrew.github import GitHub, NoAccess
from repocrew.github.memo import Memo
from repocrew.store import repositories
from repocrew.store.database import Database
from repocrew.triggers.events import Repository


class SharedAgents:
    def __init__(self, github: GitHub, db: Database, files: AgentFileCache) -> None:
        self._github = github
        self._db = db
        self._files = files
        self._owners: Memo[str, tuple[AgentFile, ...]] = Memo(LRUCache(4096))

    async def of(self, owner: str) -> tuple[AgentFile, ...]:
        return await self._owners.get(owner, lambda: self._discover(owner))

    async def reload(self, owner: str) -> None:
        self._owners.cache[owner] = await self._discover(owner)

    async def refresh(self) -> None:
        """Picks up pushes that another node received, or whose delivery is late.

        Only an owner known to have a `.github` repository costs a request. The request is
        conditional, so it uses no rate limit if nothing has changed.
        """
        for owner in list(self._owners.cache):
            await self.refresh_owner(owner)

    async def refresh_owner(self, owner: str) -> None:
        if home := await self._db.read(repositories.named, f"{owner}/.github"):
            self._owners.cache[owner] = await self._read(home)

    async def _discover(self, owner: str) -> tuple[AgentFile, ...]:
        home = await find_repository(self._github, self._db, f"{owner}/.github")
        return await self._read(home) if home else ()

    async def _read(self, home: Repository) -> tuple[AgentFile, ...]:
        repo = repo_of(self._github, home)
        try:
            commit = await repo.git.head(home.default_branch)
        except NoAccess:
            return ()
        slug = (await self._github.identity()).slug
        return (await self._files.at(repo, commit, slug, shared=True)).agents
