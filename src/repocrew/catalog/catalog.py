"""Collects a repository's agents: its own files, its owner's shared ones, and stored ones."""

import asyncio
from collections.abc import Sequence

import sqlalchemy as sa
from cachetools import LRUCache

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import AgentFile, AgentFiles
from repocrew.agents.files.rules import RepositoryRules
from repocrew.catalog.connectors import Connectors, connectors_among
from repocrew.catalog.crew import Crew, Member, resolve_handles
from repocrew.catalog.files import MIB, AgentFileCache
from repocrew.catalog.lookup import repo_of
from repocrew.catalog.policies import policy_of
from repocrew.catalog.shared import SharedAgents
from repocrew.github import GitHub
from repocrew.github.memo import Memo
from repocrew.settings import Policy
from repocrew.store.database import Database
from repocrew.store.records import Record, avatar_paths, records_at
from repocrew.store.scopes import scopes_of
from repocrew.text.globs import matches_repository
from repocrew.triggers.events import Repository


class Catalog:
    def __init__(
        self,
        github: GitHub,
        db: Database,
        connectors: Connectors,
        environment: Policy,
        public_url: str | None,
    ) -> None:
        self._public_url = public_url
        self._github = github
        self._db = db
        self._connectors = connectors
        self._files = AgentFileCache()
        self.environment = environment
        self.shared = SharedAgents(github, db, self._files)
        # The key is the repository and commit. Sessions fill this cache, since it takes git.
        self.nested_rules: Memo[tuple[int, str], RepositoryRules] = Memo(
            LRUCache(16 * MIB, getsizeof=lambda rules: rules.size)
        )

    async def policy(self, repository: Repository) -> Policy:
        return await self._db.read(policy_of, self.environment, repository)

    async def current(self, repository: Repository) -> Crew:
        """Load the current agents. If the branch has not moved, this is one conditional request."""
        commit, _ = await asyncio.gather(
            repo_of(self._github, repository).git.head(repository.default_branch),
            self.shared.of(repository.owner),
        )
        return await self.at(repository, commit)

    async def at(self, repository: Repository, commit: str | None) -> Crew:
        files = await self.files_at(repository, commit)
        shared = await self.shared.of(repository.owner)
        policy, stored = await self._db.read(self._read_stored, repository)
        self._connectors.hide(stored)
        connectors = connectors_among(stored, policy)
        stored_agents = (self.stored_member(r, connectors) for r in stored if r.kind == "agent")
        candidates = [each for each in stored_agents if _applies(each.definition, repository)]
        if policy.allow_file_agents:
            here = [file for file in shared if _applies(file.definition, repository)]
            candidates += [self._file_member(file, "shared", connectors) for file in here]
            candidates += [self._file_member(file, "file", connectors) for file in files.agents]
        if not policy.allow_repo_agents:
            candidates = [each for each in candidates if each.source not in {"repo", "file"}]
        scheduled = resolve_handles(
            each
            for each in candidates
            if each.definition.triggers.schedule and each.definition.enabled
        )
        return Crew(commit, resolve_handles(candidates), policy, files, scheduled)

    async def files_at(
        self, repository: Repository, commit: str | None, *, shared: bool = False
    ) -> AgentFiles:
        slug = (await self._github.identity()).slug
        return await self._files.at(repo_of(self._github, repository), commit, slug, shared=shared)

    def _read_stored(
        self, db: sa.Connection, repository: Repository
    ) -> tuple[Policy, list[Record]]:
        stored = records_at(db, scopes_of(repository), "agent", "connector", "secret")
        return policy_of(db, self.environment, repository), self._with_avatars(db, stored)

    def _with_avatars(self, db: sa.Connection, stored: list[Record]) -> list[Record]:
        """Apply uploaded avatars, if this server has a public URL for GitHub to fetch them from."""
        if not self._public_url:
            return stored
        paths = avatar_paths(db, [each.id for each in stored if each.kind == "agent"])
        urls = {record_id: {"avatar": self._public_url + path} for record_id, path in paths.items()}
        return [r.model_copy(update={"spec": r.spec | urls.get(r.id, {})}) for r in stored]

    def _file_member(self, file: AgentFile, source: str, connectors: Sequence[Record]) -> Member:
        provider = self._connectors.provider_problem(file.definition, connectors)
        model = self._connectors.model_problem(file.definition, connectors)
        errors = [*file.errors, *([file.problem_at("model", model)] if model else [])]
        no_connector = [file.problem_at("provider", provider)] if provider else []
        # A locked agent must use the connector that was chosen for it.
        if file.definition.locked:
            errors, no_connector = errors + no_connector, []
        return Member(
            file.definition,
            id=f"{source}:{file.handle}",
            source=source,
            path=file.path,
            errors=tuple(map(str, errors)),
            harmless_errors=tuple(map(str, no_connector)),
            warnings=tuple(map(str, file.warnings)),
            shadows=file.shadows,
        )

    def stored_member(self, record: Record, connectors: Sequence[Record]) -> Member:
        agent = AgentDefinition.model_validate(record.spec)
        # A repository's connector of the same name must not take the place of one that is gone.
        is_imposed = agent.locked and record.level != "repo"
        eligible = [each for each in connectors if not (is_imposed and each.level == "repo")]
        problems = (
            self._connectors.provider_problem(agent, eligible),
            self._connectors.model_problem(agent, connectors),
        )
        errors = tuple(each for each in problems if each)
        return Member(agent, id=record.id, source=record.level, errors=errors)


def _applies(agent: AgentDefinition, repository: Repository) -> bool:
    patterns = agent.repositories
    return not patterns or matches_repository(patterns, repository.full_name, bare=True)
