"""Named timestamps that must survive a restart."""

from datetime import datetime

import sqlalchemy as sa

from repocrew.store.database import upsert
from repocrew.store.tables import checkpoints


def get(db: sa.Connection, name: str) -> datetime | None:
    stored: datetime | None = db.scalar(
        sa.select(checkpoints.c.at).where(checkpoints.c.name == name)
    )
    return stored


def put(db: sa.Connection, name: str, at: datetime) -> None:
    insert = upsert(db, checkpoints).values(name=name, at=at)
    db.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"at": at}))


def setdefault(db: sa.Connection, name: str, at: datetime) -> datetime:
    db.execute(upsert(db, checkpoints).values(name=name, at=at).on_conflict_do_nothing())
    stored: datetime = db.execute(
        sa.select(checkpoints.c.at).where(checkpoints.c.name == name)
    ).scalar_one()
    return stored
