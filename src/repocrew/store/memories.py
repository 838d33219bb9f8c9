"""The notes that agents keep for their later sessions."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.agents.definition import MemoryScope
from repocrew.store.database import now, upsert
from repocrew.store.scopes import repositories_in
from repocrew.store.tables import memories

MAX_NOTES = 200

NEWEST_FIRST = (memories.c.created_at.desc(), memories.c.id)


class Notebook(NamedTuple):
    """Identifies the set of notes that a session reads and adds to."""

    repository_id: int
    agent: str
    scope: MemoryScope
    # This is the login for `user` scope, the item's number for `local`, and empty for `project`.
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
    """Add a note, unless its id exists. A full notebook loses its oldest note."""
    note = {**notebook._asdict(), "id": memory_id, "text": text, "created_at": now()}
    db.execute(upsert(db, memories).on_conflict_do_nothing(), note)
    keep_newest(db, _in(notebook), MAX_NOTES)


def keep_newest(db: sa.Connection, condition: sa.ColumnElement[bool], count: int) -> None:
    kept = sa.select(memories.c.id).where(condition).order_by(*NEWEST_FIRST).limit(count)
    db.execute(memories.delete().where(condition, memories.c.id.not_in(kept)))


def read(db: sa.Connection, notebook: Notebook) -> list[Memory]:
    """Return a notebook's notes, newest first."""
    rows = db.execute(memories.select().where(_in(notebook)).order_by(*NEWEST_FIRST))
    return [Memory.model_validate(row._mapping) for row in rows]


def erase(db: sa.Connection, memory_id: str) -> None:
    db.execute(memories.delete().where(memories.c.id == memory_id))


def repositories_with_notes(db: sa.Connection, scope: str, agent: str) -> list[int]:
    within = repositories_in(scope, memories.c.repository_id)
    query = sa.select(memories.c.repository_id).where(within, memories.c.agent == agent)
    return list(db.scalars(query.distinct()))


def rename_agent(db: sa.Connection, repository_id: int, old: str, new: str) -> None:
    its_own = sa.and_(memories.c.repository_id == repository_id, memories.c.agent == old)
    db.execute(memories.update().where(its_own).values(agent=new))


def _in(notebook: Notebook) -> sa.ColumnElement[bool]:
    return sa.and_(*(memories.c[name] == value for name, value in notebook._asdict().items()))
