"""Stored agents, connectors and secrets, and the agents' avatars."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.store.batches import cached_per_batch
from repocrew.store.paging import Paging, Row, page
from repocrew.store.prepared import param
from repocrew.store.tables import avatars, records
from repocrew.store.vault import Vault

RecordKind = Literal["agent", "connector", "secret"]

_RECORDS = records.select().where(
    records.c.scope.in_(param("scopes")), records.c.kind.in_(param("kinds"))
)


class Record(BaseModel, frozen=True):
    id: str
    kind: RecordKind
    scope: str
    name: str
    spec: dict[str, Any]
    # This is the encrypted part of the spec.
    sealed: str | None = None
    updated_at: datetime

    @property
    def level(self) -> str:
        return self.scope.partition(":")[0]


class Avatar(NamedTuple):
    media_type: str
    content: bytes


def _records(rows: Iterable[Row]) -> list[Record]:
    return [Record.model_validate(row._mapping) for row in rows]


def find(db: sa.Connection, kind: RecordKind, record_id: str) -> Record | None:
    query = records.select().where(records.c.id == record_id, records.c.kind == kind)
    row = db.execute(query).first()
    return Record.model_validate(row._mapping) if row else None


def list_page(
    db: sa.Connection, kind: RecordKind, scopes: Sequence[str] | None, paging: Paging
) -> tuple[list[Record], str | None]:
    """Return a page of records and the next cursor. If `scopes` is None, all are listed."""
    query = records.select().where(records.c.kind == kind)
    if scopes is not None:
        query = query.where(records.c.scope.in_(scopes))
    order = {records.c.scope: str, records.c.name: str}
    rows, cursor = page(db, query, order, paging, descending=False)
    return _records(rows), cursor


@cached_per_batch
def records_at(db: sa.Connection, scopes: Sequence[str], *kinds: RecordKind) -> list[Record]:
    """Return the records, narrowest scope first. `scopes` must be given widest first."""
    found = _records(db.execute(_RECORDS, {"scopes": scopes, "kinds": kinds}))
    return sorted(found, key=lambda record: (-scopes.index(record.scope), record.name))


def of_kind(db: sa.Connection, kind: RecordKind) -> list[Record]:
    return _records(db.execute(records.select().where(records.c.kind == kind)))


def add(db: sa.Connection, record: Record) -> None:
    db.execute(records.insert(), record.model_dump())


def replace(db: sa.Connection, record: Record) -> None:
    db.execute(records.update().where(records.c.id == record.id).values(record.model_dump()))


def delete(db: sa.Connection, record_id: str) -> None:
    db.execute(records.delete().where(records.c.id == record_id))


def with_secrets(db: sa.Connection, *, lock: bool = False) -> list[Record]:
    query = records.select().where(records.c.sealed.is_not(None)).order_by(records.c.id)
    return _records(db.execute(query.with_for_update() if lock else query))


def reseal(db: sa.Connection, vault: Vault) -> int:
    """Re-encrypt every secret value with the vault's newest key, and return how many."""
    found = with_secrets(db, lock=True)
    for record in found:
        sealed = vault.seal(vault.open(record.sealed or ""))
        replace(db, record.model_copy(update={"sealed": sealed}))
    return len(found)


def set_avatar(db: sa.Connection, record_id: str, avatar: Avatar | None) -> None:
    """Replace an avatar. Each upload gets a new URL, since GitHub caches images by URL."""
    db.execute(avatars.delete().where(avatars.c.record_id == record_id))
    if avatar:
        values = {"record_id": record_id, "token": secrets.token_hex(16), **avatar._asdict()}
        db.execute(avatars.insert(), values)


def avatar_paths(db: sa.Connection, record_ids: Sequence[str]) -> dict[str, str]:
    """Return the URL path of each record's uploaded avatar."""
    if not record_ids:
        return {}
    query = sa.select(*avatars.c["record_id", "token"]).where(avatars.c.record_id.in_(record_ids))
    return {row.record_id: f"/avatars/{row.token}" for row in db.execute(query)}


def avatar(db: sa.Connection, token: str) -> Avatar | None:
    query = sa.select(*avatars.c[Avatar._fields]).where(avatars.c.token == token)
    row = db.execute(query).first()
    return Avatar(*row) if row else None
