"""Gathers a repository's crew: its files, its owner's shared agents, and the stored ones."""

import asyncio
from collections.abc import Sequence

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import AgentFile, AgentFiles
from repocrew.catalog.connectors import Connectors, visible_connectors
from repocrew.catalog.crew import Crew, Member, settle
from repocrew.catalog.files import AgentFileCache
from repocrew.catalog.policies import policy_of
from repocrew.catalog.shared import SharedAgents
from repocrew.github import GitHub, Repo
from repocrew.settings import Policy
from repocrew.store.database import Database
from repocrew.store.records import avatar_paths
from repocrew.store.scopes import Record, records_at, scopes_of
from repocrew.text.globs import matches_branch
from repocrew.triggers.events import Repository


class Catalog:
    def __init__(
        self,
        github: GitHub,
        db: Database,
        connectors: Connectors,
        environment: Policy,
        public_url: str | None = None,
    ) -> None:
        self._public_url = public_url
        self._github = github
        self._db = db
        self._connectors = connectors
        self._files = AgentFileCache()
        self.environment = environment
        self.shared = SharedAgents(github, db, self._files)

    async def policy(self, repository: Repository) -> Policy:
        return await self._db.read(policy_of, self.environment, repository)

    async def current(self, repository: Repository) -> Crew:
        """While the default branch has not moved, this costs one conditional request."""
        commit, _ = await asyncio.gather(
            self._repo(repository).git.head(repository.default_branch),
            self.shared.of(repository.owner),
        )
        return await self.at(repository, commit)

    async def at(self, repository: Repository, commit: str | None) -> Crew:
        files = await self.files_at(repository, commit)
        shared = await self.shared.of(repository.owner)
        policy, stored, connectors = await self._db.read(self._stored, repository)
        stored_agents = (self._of_record(record, connectors) for record in stored)
        candidates = [each for each in stored_agents if _applies(each.definition, repository)]
        if policy.allow_file_agents:
            here = [file for file in shared if _applies(file.definition, repository)]
            candidates += [self._of_file(file, "shared", connectors) for file in here]
            candidates += [self._of_file(file, "file", connectors) for file in files.agents]
        if not policy.allow_repo_agents:
            candidates = [each for each in candidates if each.source not in {"repo", "file"}]
        return Crew(commit, settle(candidates), policy, files)

    async def files_at(
        self, repository: Repository, commit: str | None, *, shared: bool = False
    ) -> AgentFiles:
        slug = (await self._github.identity()).slug
        return await self._files.at(self._repo(repository), commit, slug, shared=shared)

    def _repo(self, repository: Repository) -> Repo:
        return self._github.repo(repository.installation_id, repository.id, repository.full_name)

    def _stored(
        self, db: sa.Connection, repository: Repository
    ) -> tuple[Policy, list[Record], list[Record]]:
        policy, scopes = policy_of(db, self.environment, repository), scopes_of(repository)
        agents = self._with_avatars(db, records_at(db, scopes, "agent"))
        return policy, agents, visible_connectors(db, scopes, policy)

    def _with_avatars(self, db: sa.Connection, agents: list[Record]) -> list[Record]:
        """An uploaded avatar wins, if there is an address at which GitHub can fetch it."""
        if not self._public_url:
            return agents
        paths = avatar_paths(db, [each.id for each in agents])
        urls = {record_id: {"avatar": self._public_url + path} for record_id, path in paths.items()}
        return [a.model_copy(update={"spec": a.spec | urls.get(a.id, {})}) for a in agents]

    def _of_file(self, file: AgentFile, source: str, connectors: Sequence[Record]) -> Member:
        provider = self._connectors.provider_problem(file.definition, connectors)
        model = self._connectors.model_problem(file.definition, connectors)
        errors = (*file.errors, *([file.problem_at("model", model)] if model else []))
        return Member(
            file.definition,
            id=f"{source}:{file.handle}",
            source=source,
            path=file.path,
            errors=tuple(map(str, errors)),
            harmless_errors=(str(file.problem_at("provider", provider)),) if provider else (),
            warnings=tuple(map(str, file.warnings)),
            shadows=file.shadows,
        )

    def _of_record(self, record: Record, connectors: Sequence[Record]) -> Member:
        agent = AgentDefinition.model_validate(record.spec)
        provider = self._connectors.provider_problem(agent, connectors)
        model = self._connectors.model_problem(agent, connectors)
        return Member(
            agent,
            id=record.id,
            source=record.level,
            errors=(model,) if model else (),
            harmless_errors=(provider,) if provider else (),
        )


def _applies(agent: AgentDefinition, repository: Repository) -> bool:
    patterns = [pattern.lower() for pattern in agent.repositories]
    full_name = repository.full_name.lower()
    names = full_name, full_name.partition("/")[2]
    return not patterns or any(matches_branch(patterns, name) for name in names)
