"""The long-lived parts, built once by `app` and passed down."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from repocrew.catalog import Catalog
from repocrew.catalog.connectors import Connectors
from repocrew.catalog.lookup import repo_of
from repocrew.github import GitHub, Repo
from repocrew.llm.models import Models
from repocrew.sandbox import Sandbox
from repocrew.settings import Settings
from repocrew.store.database import Database
from repocrew.store.scopes import scopes_of
from repocrew.store.vault import Vault
from repocrew.text.redaction import Redactor
from repocrew.triggers.events import Repository
from repocrew.workspace.objects import ObjectStore, ObjectStores


@dataclass(frozen=True)
class Services:
    settings: Settings
    db: Database
    vault: Vault
    redact: Redactor
    github: GitHub
    catalog: Catalog
    connectors: Connectors
    models: Models
    objects: ObjectStores
    sandbox: Sandbox

    def within(self, repository: Repository) -> "Services":
        """For work in one repository, where the secrets stored at its scope are redacted too."""
        return replace(self, redact=self.redact.within(scopes_of(repository)[-1]))

    def repo(self, repository: Repository) -> Repo:
        return repo_of(self.github, repository)

    def objects_of(self, repo: Repo) -> ObjectStore:
        """The repository's git objects, which are fetched when they are first needed."""

        async def remote(renew: bool) -> tuple[str, Mapping[str, str]]:
            found = await repo.git_remote(renew=renew)
            return found.url, found.env

        return self.objects.open(repo.id, remote)
