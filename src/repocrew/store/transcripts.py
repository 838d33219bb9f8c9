"""A session's steps and pending edits."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from repocrew.store.database import now
from repocrew.store.prepared import Prepared, param
from repocrew.store.tables import edits, steps

_APPEND = Prepared(steps.insert())
_STEPS = Prepared(
    sa.select(steps.c.sequence, steps.c.created_at, steps.c.content)
    .where(steps.c.session_id == param("session"), steps.c.sequence >= param("start"))
    .order_by(steps.c.sequence)
)
_EDITS = Prepared(edits.select().where(edits.c.session_id == param("session")))


class StoredStep(NamedTuple):
    sequence: int
    created_at: datetime
    content: dict[str, Any]


class StoredEdit(NamedTuple):
    content: bytes | None
    mode: str


def steps_of(db: sa.Connection, session_id: int, start: int = 0) -> list[StoredStep]:
    return [StoredStep(*row) for row in _STEPS.all(db, session=session_id, start=start)]


def length(db: sa.Connection, session_id: int) -> int:
    return db.scalar(sa.select(sa.func.count()).where(steps.c.session_id == session_id)) or 0


def last_step(db: sa.Connection, session_id: int, kinds: Collection[str]) -> dict[str, Any] | None:
    """Return the main conversation's last step of one of these kinds."""
    query = sa.select(steps.c.content).where(steps.c.session_id == session_id)
    with db.scalars(query.order_by(steps.c.sequence.desc())) as contents:
        main = (each for each in contents if "conversation" not in each)
        return next((each for each in main if each["kind"] in kinds), None)


def append(db: sa.Connection, session_id: int, sequence: int, content: dict[str, Any]) -> None:
    _APPEND.run(db, session_id=session_id, sequence=sequence, content=content, created_at=now())


def edits_of(db: sa.Connection, session_id: int) -> dict[str, StoredEdit]:
    rows = _EDITS.all(db, session=session_id)
    return {row.path: StoredEdit(row.content, row.mode) for row in rows}


def change_edits(
    db: sa.Connection, session_id: int, put: Mapping[str, StoredEdit], drop: Iterable[str]
) -> None:
    if paths := [{"gone": path} for path in (*put, *drop)]:
        one = sa.and_(edits.c.session_id == session_id, edits.c.path == sa.bindparam("gone"))
        db.execute(edits.delete().where(one), paths)
    if put:
        rows = [{"session_id": session_id, "path": path, **e._asdict()} for path, e in put.items()]
        db.execute(edits.insert(), rows)
