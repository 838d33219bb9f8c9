"""The notes that agents keep for their later sessions."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.agents.definition import MemoryScope
from repocrew.store.database import now, upsert
from repocrew.store.tables import memories

MAX_NOTES = 200

_NEWEST_FIRST = (memories.c.created_at.desc(), memories.c.id)


class Notebook(NamedTuple):
    """The notes that one session reads and adds to."""

    repository_id: int
    agent: str
    scope: MemoryScope
    # The person for `user`, the item's number for `local`, and empty for `project`.
    subject: str


class Memory(BaseModel, frozen=True):
    id: str
    repository_id: int
    agent: str
    scope: MemoryScope
    subject: str
    text: str
    created_at: datetime


def add(db: sa.Connection, notebook: Notebook, memory_id: str, text: str) -> None:
    """Does nothing for an id that is there. A full notebook loses its oldest note."""
    note = {**notebook._asdict(), "id": memory_id, "text": text, "created_at": now()}
    db.execute(upsert(db, memories).on_conflict_do_nothing(), note)
    kept = sa.select(memories.c.id).where(_in(notebook)).order_by(*_NEWEST_FIRST).limit(MAX_NOTES)
    db.execute(memories.delete().where(_in(notebook), memories.c.id.not_in(kept)))


def read(db: sa.Connection, notebook: Notebook) -> list[Memory]:
    """Newest first."""
    return _where(db, _in(notebook))


def of_repository(db: sa.Connection, repository_id: int, agent: str | None = None) -> list[Memory]:
    """Newest first."""
    return _where(db, _having(repository_id=repository_id, agent=agent))


def erase(
    db: sa.Connection, repository_id: int, *, memory_id: str | None = None, agent: str | None = None
) -> int:
    """Erases one note, one agent's, or all of the repository's, and says how many."""
    chosen = _having(repository_id=repository_id, id=memory_id, agent=agent)
    return db.execute(memories.delete().where(chosen)).rowcount


def _where(db: sa.Connection, condition: sa.ColumnElement[bool]) -> list[Memory]:
    rows = db.execute(memories.select().where(condition).order_by(*_NEWEST_FIRST))
    return [Memory.model_validate(row._mapping) for row in rows]


def _in(notebook: Notebook) -> sa.ColumnElement[bool]:
    return _having(**notebook._asdict())


def _having(**values: object) -> sa.ColumnElement[bool]:
    given = {name: value for name, value in values.items() if value is not None}
    return sa.and_(*(memories.c[name] == value for name, value in given.items()))
