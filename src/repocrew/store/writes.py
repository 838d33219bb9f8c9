"""Records each write to GitHub: first the intent, then the result, and which agent made it."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from repocrew.store.database import now
from repocrew.store.models import Posted
from repocrew.store.prepared import Prepared, param
from repocrew.store.tables import sessions, writes

_ONE = writes.c.key == param("write")
_FIND = Prepared(writes.select().where(_ONE))
_UPDATE = Prepared(writes.update().where(_ONE))
_INTEND = Prepared.upsert(writes, lambda new: new.on_conflict_do_nothing().returning(writes.c.key))
_KEYS = Prepared(
    sa.select(writes.c.key).where(
        writes.c.session_id == param("session"), writes.c.kind == param("kind")
    )
)
_REVIEWS = Prepared(
    sa.select(writes)
    .join(sessions)
    .where(sessions.c.repository_id == param("repository"), sessions.c.number == param("item"))
    .where(sessions.c.agent == param("handle"), writes.c.kind == "review")
    .order_by(writes.c.created_at)
)


class Write(BaseModel, frozen=True):
    key: str
    session_id: int | None
    repository_id: int
    number: int | None
    kind: str
    # Later deliveries name the write by this label, login, branch or commit.
    subject: str = ""
    details: dict[str, Any] = {}
    result: Posted | None = None
    created_at: datetime = Field(default_factory=now)


def find(db: sa.Connection, key: str) -> Write | None:
    row = _FIND.first(db, write=key)
    return Write.model_validate(row._asdict()) if row else None


def add_intent(db: sa.Connection, write: Write) -> Write | None:
    """Store the intent to write. If it was stored before, return the existing record."""
    is_new = _INTEND.first(db, **write.model_dump())
    return None if is_new else find(db, write.key)


def replace(db: sa.Connection, write: Write) -> None:
    forget(db, write.key)
    add_intent(db, write)


def confirm(db: sa.Connection, key: str, result: Posted) -> None:
    _UPDATE.run(db, write=key, result=result.model_dump(mode="json"))


def forget(db: sa.Connection, key: str) -> None:
    db.execute(writes.delete().where(writes.c.key == key))


def latest(db: sa.Connection, repository_id: int, kind: str, subject: str) -> Write | None:
    query = writes.select().where(
        writes.c.repository_id == repository_id, writes.c.kind == kind, writes.c.subject == subject
    )
    row = db.execute(query.order_by(writes.c.created_at.desc()).limit(1)).first()
    return Write.model_validate(row._mapping) if row else None


def keys_of(db: sa.Connection, session_id: int, kind: str) -> set[str]:
    return {row.key for row in _KEYS.all(db, session=session_id, kind=kind)}


def reviews_by(db: sa.Connection, repository_id: int, number: int, agent: str) -> list[Write]:
    """Return the reviews that an agent has posted on a pull request, oldest first."""
    rows = _REVIEWS.all(db, repository=repository_id, item=number, handle=agent)
    return [Write.model_validate(row._asdict()) for row in rows]
