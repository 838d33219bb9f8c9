"""Finds a repository on GitHub, and gives the client for it."""

from repocrew.github import GitHub, Repo
from repocrew.store import repositories
from repocrew.store.database import Database
from repocrew.triggers.events import Repository


def repo_of(github: GitHub, repository: Repository) -> Repo:
    return github.repo(repository.installation_id, repository.id, repository.full_name)


async def find_repository(github: GitHub, db: Database, full_name: str) -> Repository | None:
    """Asks GitHub for a repository that the App is installed on, and remembers it."""
    if (found := await github.find_repository(full_name)) is None:
        return None
    repository = Repository.model_validate(found.model_dump())
    await db.write(repositories.remember, repository)
    return repository
