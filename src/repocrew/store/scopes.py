"""System, org and repo scope, and the settings that are stored at each.

A scope is `system`, `org:NAME` in lower case, or `repo:ID`, so that it outlives a rename.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from repocrew.store.batches import cached_per_batch
from repocrew.store.database import upsert
from repocrew.store.prepared import param
from repocrew.store.tables import repositories, scope_settings
from repocrew.triggers.events import Repository

SYSTEM = "system"

_SETTINGS = scope_settings.select().where(scope_settings.c.scope.in_(param("scopes")))


def scopes_of(repository: Repository) -> tuple[str, str, str]:
    """Return the scopes that apply to a repository, widest first."""
    return SYSTEM, f"org:{repository.owner}", f"repo:{repository.id}"


def chain_of(db: sa.Connection, scope: str) -> tuple[str, ...]:
    """Return the scopes that contain this one, widest first, followed by the scope itself."""
    level, _, name = scope.partition(":")
    if level != "repo":
        return (SYSTEM,) if scope == SYSTEM else (SYSTEM, scope)
    owner = db.scalar(sa.select(repositories.c.owner).where(repositories.c.id == int(name)))
    return SYSTEM, f"org:{owner}", scope


def repositories_in(scope: str, repository_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    level, _, name = scope.partition(":")
    if level == "repo":
        return repository_id == int(name)
    if level == "org":
        return repository_id.in_(sa.select(repositories.c.id).where(repositories.c.owner == name))
    return sa.true()


def repositories_in_any(
    scopes: Sequence[str], repository_id: sa.ColumnElement[int]
) -> sa.ColumnElement[bool]:
    ids = [int(scope.removeprefix("repo:")) for scope in scopes if scope.startswith("repo:")]
    wider = [scope for scope in scopes if not scope.startswith("repo:")]
    conditions = [repositories_in(scope, repository_id) for scope in wider]
    return sa.or_(repository_id.in_(ids) if ids else sa.false(), *conditions)


def lock(db: sa.Connection, scope: str) -> None:
    """Lock a scope, so that only one node at a time changes what is stored there."""
    insert = upsert(db, scope_settings).values(scope=scope, wishes={})
    db.execute(insert.on_conflict_do_update(index_elements=["scope"], set_={"scope": scope}))


def set_settings(db: sa.Connection, scope: str, settings: dict[str, Any]) -> None:
    """Replace a scope's own settings. The caller must hold the scope's lock."""
    change = scope_settings.update().where(scope_settings.c.scope == scope)
    db.execute(change.values(wishes=settings))


@cached_per_batch
def settings_at(db: sa.Connection, scopes: Sequence[str]) -> dict[str, dict[str, Any]]:
    return {row.scope: row.wishes for row in db.execute(_SETTINGS, {"scopes": scopes})}
