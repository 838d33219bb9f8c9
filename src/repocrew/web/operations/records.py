"""What stored agents, connectors and secrets share: a named spec at a scope."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa

from repocrew.catalog.policies import policy_at
from repocrew.services import Services
from repocrew.settings import Policy, SettingsError
from repocrew.store import records, repositories, scopes
from repocrew.store.database import now
from repocrew.store.records import Record, RecordKind
from repocrew.web.operations.errors import Conflict, Invalid, Missing, validating
from repocrew.web.operations.models import ListQuery, RequestModel, View
from repocrew.web.operations.viewer import Scope, Viewer


class NewRecord(RequestModel, frozen=True):
    scope: str
    """`system`, `org:NAME` or `repo:OWNER/NAME`."""
    spec: dict[str, Any]


class RecordUpdate(RequestModel, frozen=True, extra="ignore"):
    """What `GET` gave can be sent back, so other keys are ignored."""

    scope: str | None = None
    """If it is given, it must be the record's present scope."""
    spec: dict[str, Any]


class RecordView(View, frozen=True):
    id: str
    scope: str
    name: str
    spec: dict[str, Any]
    """The encrypted fields are left out."""
    updated_at: datetime


@dataclass(frozen=True)
class RecordDraft:
    name: str
    spec: dict[str, Any]
    # These are stored encrypted, apart from the spec.
    secret_fields: dict[str, Any] | None = None


@dataclass(frozen=True)
class SaveContext:
    """The transaction in which a spec is checked and stored."""

    db: sa.Connection
    services: Services
    app_slug: str
    scope: Scope
    policy: Policy
    # This is the record that an update replaces.
    old: Record | None

    def decrypt(self, sealed: str, field: str) -> Any:
        """Returns the stored secret fields, for an update that leaves out `field`."""
        try:
            return self.services.vault.open(sealed)
        except SettingsError as error:
            raise Invalid.at(field, f"Give it again: {error}.") from None


V = TypeVar("V", bound=RecordView)


class Records(ABC, Generic[V]):
    """Every operation needs the admin role, or above repo scope the operator."""

    kind: ClassVar[RecordKind]

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._db = viewer.db

    @abstractmethod
    def _draft(self, spec: dict[str, Any], ctx: SaveContext) -> RecordDraft:
        """Raises a `Refusal` or a `ValidationError` for a spec that cannot be stored."""

    @abstractmethod
    def _view(self, db: sa.Connection, record: Record, common: dict[str, Any]) -> V: ...

    async def page(self, query: ListQuery) -> tuple[list[V], str | None]:
        """Returns the records stored at exactly the scope named, and the next cursor."""
        everywhere = self._viewer.is_operator and not query.scope
        keys = None if everywhere else await self._viewer.listed_scopes(query.scope, "admin")
        with validating():
            found, cursor = await self._db.read(records.list_page, self.kind, keys, query)
        return await self._db.read(self._views, found), cursor

    async def get(self, record_id: str) -> V:
        record, _ = await self._authorized(record_id)
        return (await self._db.read(self._views, [record]))[0]

    async def create(self, request: NewRecord) -> V:
        try:
            scope = await self._viewer.scope(request.scope, "admin", fresh=True)
        except Missing as missing:
            raise Invalid.at("scope", str(missing)) from None
        return await self._save(scope, None, lambda *_: request.spec)

    async def update(self, record_id: str, request: RecordUpdate) -> V:
        """Replaces every field."""
        record, scope = await self._authorized(record_id)
        if request.scope and request.scope.strip().lower() != scope.name.lower():
            raise Invalid.at("scope", f"It is stored at {scope.name}, and cannot move.")
        return await self._save(scope, record, lambda *_: request.spec)

    async def edit(self, record_id: str, change: Callable[[V], dict[str, Any]]) -> V:
        """`change` makes the new spec from the current record, under the scope's lock."""
        record, scope = await self._authorized(record_id)
        return await self._save(
            scope, record, lambda db: change(self._views(db, [self._stored(db, record_id)])[0])
        )

    async def delete(self, record_id: str) -> None:
        record, _ = await self._authorized(record_id)

        def delete(db: sa.Connection) -> None:
            records.delete(db, record_id)
            self._changed(db, record)

        await self._db.write(delete)

    @property
    def _missing(self) -> str:
        return f"There is no such stored {self.kind}."

    def _stored(self, db: sa.Connection, record_id: str) -> Record:
        if (record := records.find(db, self.kind, record_id)) is None:
            raise Missing(self._missing)
        return record

    async def _authorized(self, record_id: str) -> tuple[Record, Scope]:
        record = await self._db.read(self._stored, record_id)
        return record, await self._viewer.stored_scope(record.scope, "admin", self._missing)

    async def _app_slug(self) -> str:
        """Only agents need it, so the other kinds can be saved while GitHub is down."""
        return ""

    def _changed(self, db: sa.Connection, *versions: Record) -> None:
        """Called in the transaction of each change, with the record before and after it."""

    async def _renamed(self, old: Record, new: Record) -> None:
        """Called once a record has been saved under another name."""

    async def _save(
        self,
        scope: Scope,
        existing: Record | None,
        make_spec: Callable[[sa.Connection], dict[str, Any]],
    ) -> V:
        services, slug = self._viewer.services, await self._app_slug()
        record_id = existing.id if existing else None

        def save(db: sa.Connection) -> Record:
            scopes.lock(db, scope.key)
            old = self._stored(db, record_id) if record_id else None
            policy = policy_at(db, services.catalog.environment, scope.chain)
            with validating():
                draft = self._draft(
                    make_spec(db), SaveContext(db, services, slug, scope, policy, old)
                )
            for other in records.records_at(db, [scope.key], self.kind):
                if other.name.lower() == draft.name.lower() and other.id != record_id:
                    raise Conflict(f"{scope.name} already has the {self.kind} `{other.name}`.")
            record = Record(
                id=record_id or secrets.token_hex(8),
                kind=self.kind,
                scope=scope.key,
                name=draft.name,
                spec=draft.spec,
                sealed=services.vault.seal(draft.secret_fields) if draft.secret_fields else None,
                updated_at=now(),
            )
            (records.replace if old else records.add)(db, record)
            self._changed(db, *filter(None, [old, record]))
            return record

        record = await self._db.write(save)
        services.connectors.hide([record])
        if existing and existing.name != record.name:
            await self._renamed(existing, record)
        return (await self._db.read(self._views, [record]))[0]

    def _views(self, db: sa.Connection, found: Sequence[Record]) -> list[V]:
        ids = {int(each.scope.removeprefix("repo:")) for each in found if each.level == "repo"}
        names = {s.key: s.name for s in map(Scope.of, repositories.with_ids(db, ids))}
        return [
            self._view(db, each, each.model_dump() | {"scope": names.get(each.scope, each.scope)})
            for each in found
        ]
