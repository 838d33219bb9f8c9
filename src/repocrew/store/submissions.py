"""The dashboard forms that were sent lately, so that each takes effect once on any node."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from repocrew.store.database import now, upsert
from repocrew.store.tables import submissions

# This is longer than a sign-in lasts, and the forms of an expired sign-in are refused anyway.
KEPT = timedelta(days=1)


def claim(db: sa.Connection, key: str) -> bool:
    """Claim a form. Return False if it is being handled already, or has been."""
    db.execute(submissions.delete().where(submissions.c.created_at < now() - KEPT))
    insert = upsert(db, submissions).values(key=key, created_at=now()).on_conflict_do_nothing()
    return db.execute(insert.returning(submissions.c.key)).first() is not None


def complete(db: sa.Connection, key: str, result: dict[str, Any]) -> None:
    db.execute(submissions.update().where(submissions.c.key == key).values(result=result))


def release(db: sa.Connection, key: str) -> None:
    db.execute(submissions.delete().where(submissions.c.key == key))


def result_of(db: sa.Connection, key: str) -> dict[str, Any] | None:
    query = sa.select(submissions.c.result).where(submissions.c.key == key)
    result: dict[str, Any] | None = db.scalar(query)
    return result
