"""The repositories that we have had events from, and what we store about their items."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from repocrew.store.database import upsert
from repocrew.store.prepared import Prepared, param
from repocrew.store.scopes import repositories_in
from repocrew.store.tables import items, repositories, sessions
from repocrew.triggers.events import Repository

_BY_NAME = (sa.func.lower(repositories.c.full_name),)
_GET = Prepared(repositories.select().where(repositories.c.id == param("repository")))
_ITEM = sa.and_(items.c.repository_id == param("repository"), items.c.number == param("item"))
_GET_ITEM = Prepared(items.select().where(_ITEM))
_END_BOT_STREAK = Prepared(items.update().where(_ITEM).values(bot_streak=0))


def remember(db: sa.Connection, repository: Repository) -> None:
    values = {**repository.model_dump(), "owner": repository.owner, "installed": True}
    if (row := _GET.first(db, repository=repository.id)) and row._asdict() == values:
        return
    db.execute(
        upsert(db, repositories)
        .values(values)
        .on_conflict_do_update(index_elements=["id"], set_=values)
    )


def get(db: sa.Connection, repository_id: int) -> Repository | None:
    row = _GET.first(db, repository=repository_id)
    return Repository.model_validate(row._asdict()) if row else None


def is_installed(db: sa.Connection, repository_id: int) -> bool:
    return bool(_GET.one(db, repository=repository_id).installed)


def mark_uninstalled(db: sa.Connection, repository_ids: Collection[int]) -> None:
    """`remember` undoes this, when an event or GitHub's API shows the repository again."""
    change = repositories.update().where(repositories.c.id.in_(repository_ids))
    db.execute(change.values(installed=False))


def named(db: sa.Connection, full_name: str) -> Repository | None:
    owner = full_name.partition("/")[0].lower()
    same_name = sa.func.lower(repositories.c.full_name) == full_name.lower()
    # A deleted repository keeps its row, so take the newest repository of this name.
    found = _select(db, (repositories.c.owner == owner) & same_name, [repositories.c.id.desc()])
    return next(iter(found), None)


def with_ids(db: sa.Connection, ids: Collection[int]) -> list[Repository]:
    return _select(db, repositories.c.id.in_(ids))


def all_installed(db: sa.Connection) -> list[Repository]:
    return _select(db, repositories.c.installed)


def recently_active(db: sa.Connection, scope: str) -> list[Repository]:
    """Return a scope's installed repositories, those with the newest sessions first."""
    its_sessions = sessions.c.repository_id == repositories.c.id
    newest = sa.select(sa.func.max(sessions.c.created_at)).where(its_sessions).scalar_subquery()
    in_scope = repositories.c.installed & repositories_in(scope, repositories.c.id)
    return _select(db, in_scope, order=(newest.desc().nulls_last(), repositories.c.id.desc()))


def _select(
    db: sa.Connection,
    condition: sa.ColumnElement[bool],
    order: Sequence[sa.ColumnElement[Any]] = _BY_NAME,
) -> list[Repository]:
    rows = db.execute(repositories.select().where(condition).order_by(*order))
    return [Repository.model_validate(row._mapping) for row in rows]


def lock(db: sa.Connection, repository_id: int) -> None:
    """Lock a repository, so that only one node at a time changes its sessions."""
    if db.dialect.name != "sqlite":
        query = sa.select(repositories.c.id).where(repositories.c.id == repository_id)
        db.execute(query.with_for_update(key_share=True))


def ids_of_installation(db: sa.Connection, installation_id: int) -> list[int]:
    query = sa.select(repositories.c.id).where(repositories.c.installation_id == installation_id)
    return list(db.scalars(query))


def is_paused(db: sa.Connection, repository_id: int, number: int) -> bool:
    item = _GET_ITEM.first(db, repository=repository_id, item=number)
    return bool(item and item.paused)


def bot_streak(db: sa.Connection, repository_id: int, number: int) -> int:
    item = _GET_ITEM.first(db, repository=repository_id, item=number)
    return int(item.bot_streak) if item else 0


def end_bot_streak(db: sa.Connection, repository_id: int, number: int) -> None:
    _END_BOT_STREAK.run(db, repository=repository_id, item=number)


def update_item(db: sa.Connection, /, repository_id: int, number: int, **values: int) -> None:
    insert = upsert(db, items).values(repository_id=repository_id, number=number, **values)
    db.execute(
        insert.on_conflict_do_update(index_elements=["repository_id", "number"], set_=values)
    )
