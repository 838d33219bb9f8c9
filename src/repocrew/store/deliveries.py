"""Deliveries as they arrived, and what was decided about each agent."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.store.database import now
from repocrew.store.prepared import Prepared, Row, param
from repocrew.store.tables import decisions, deliveries, reason_sets
from repocrew.text.digest import digest
from repocrew.triggers.events import AccessChange, Event

RECENT_EVENTS = 100

_ONE = deliveries.c.id == param("delivery")
_GET = Prepared(deliveries.select().where(_ONE))
_UPDATE = Prepared(deliveries.update().where(_ONE))
_ADD = Prepared.upsert(
    deliveries, lambda new: new.on_conflict_do_nothing().returning(deliveries.c.id)
)
_ADD_DECISIONS = decisions.insert()
_DECISIONS = Prepared(decisions.select().where(decisions.c.delivery_id == param("delivery")))
_WITH_REASONS = sa.select(deliveries.c.id, reason_sets.c.reasons).join(
    reason_sets, reason_sets.c.digest == deliveries.c.reason_set
)
_REASONS = Prepared(_WITH_REASONS.where(_ONE))
_LINK_REASONS = Prepared(deliveries.update().where(_ONE, deliveries.c.reason_set.is_(None)))
_ADD_REASONS = Prepared.upsert(
    reason_sets,
    lambda new: new.on_conflict_do_update(
        index_elements=["digest"], set_={"used_at": new.excluded.used_at}
    ),
)
_DELETE_DEFERRED = Prepared(
    decisions.delete()
    .where(decisions.c.put_off_by == param("session"))
    .returning(decisions.c.delivery_id)
)


class Delivery(BaseModel, frozen=True):
    id: str
    name: str
    action: str
    content: Event | AccessChange | None
    received_at: datetime
    outcome: str | None = None

    @property
    def partition(self) -> str:
        """Deliveries in one partition are dispatched one after another."""
        if isinstance(self.content, Event):
            return f"{self.content.repository.id}#{self.content.number or ''}"
        return "installations"


class Decision(BaseModel, frozen=True):
    agent: str
    reason: str
    session_id: int | None = None
    # The decision is deferred, and made again when this session ends.
    put_off_by: int | None = None
    # This is true if a person could remove the obstacle, and so should be told about it.
    blocked: bool = False


def add(db: sa.Connection, delivery: Delivery) -> bool:
    """Store a delivery. Return False if it was stored already."""
    values = {**delivery.model_dump(exclude={"content"}), "actor": ""}
    if content := delivery.content:
        values["content"] = content.model_dump(mode="json")
    if isinstance(content, Event):
        values.update(
            repository_id=content.repository.id, number=content.number, actor=content.actor
        )
    return _ADD.first(db, **values) is not None


def get(db: sa.Connection, delivery_id: str) -> Delivery | None:
    row = _GET.first(db, delivery=delivery_id)
    return Delivery.model_validate(row._asdict()) if row else None


def outcome_of(db: sa.Connection, delivery_id: str) -> str | None:
    query = sa.select(deliveries.c.outcome).where(deliveries.c.id == delivery_id)
    outcome: str | None = db.scalar(query)
    return outcome


def count(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.count()).select_from(deliveries)) or 0


def known(db: sa.Connection, delivery_ids: Sequence[str]) -> set[str]:
    return set(db.scalars(sa.select(deliveries.c.id).where(deliveries.c.id.in_(delivery_ids))))


def set_outcome(db: sa.Connection, delivery_id: str, outcome: str) -> None:
    _UPDATE.run(db, delivery=delivery_id, outcome=outcome)


def set_number(db: sa.Connection, delivery_id: str, number: int) -> None:
    _UPDATE.run(db, delivery=delivery_id, number=number)


def add_decisions(db: sa.Connection, delivery_id: str, made: Sequence[Decision]) -> None:
    """Store the decisions. Those that are only a reason not to start share one row."""
    plain = {d.agent: d.reason for d in made if not (d.session_id or d.put_off_by or d.blocked)}
    key = digest(plain)
    # A deferred delivery may have its set already. Its later decisions then get rows.
    if plain and _LINK_REASONS.run(db, delivery=delivery_id, reason_set=key):
        _ADD_REASONS.run(db, digest=key, reasons=plain, used_at=now())
        made = [each for each in made if each.agent not in plain]
    if made:
        db.execute(
            _ADD_DECISIONS, [{"delivery_id": delivery_id, **each.model_dump()} for each in made]
        )


def reopen_deferred(db: sa.Connection, session_id: int) -> list[Delivery]:
    """Delete the decisions that waited for a session. Return their deliveries, oldest first."""
    ids = [row.delivery_id for row in _DELETE_DEFERRED.all(db, session=session_id)]
    if not ids:
        return []
    query = deliveries.select().where(deliveries.c.id.in_(ids)).order_by(deliveries.c.received_at)
    return [Delivery.model_validate(row._mapping) for row in db.execute(query)]


def decisions_for(db: sa.Connection, delivery_id: str) -> list[Decision]:
    rows, shared = (query.all(db, delivery=delivery_id) for query in (_DECISIONS, _REASONS))
    return _merged(rows, shared[0].reasons if shared else {})


def decisions_by_delivery(
    db: sa.Connection, delivery_ids: Sequence[str]
) -> dict[str, list[Decision]]:
    rows: dict[str, list[Row]] = {each: [] for each in delivery_ids}
    for row in db.execute(decisions.select().where(decisions.c.delivery_id.in_(delivery_ids))):
        rows[row.delivery_id].append(row)
    found = db.execute(_WITH_REASONS.where(deliveries.c.id.in_(delivery_ids)))
    shared = {row.id: row.reasons for row in found}
    return {each: _merged(rows[each], shared.get(each, {})) for each in delivery_ids}


def _merged(rows: Sequence[Row], reasons: Mapping[str, str]) -> list[Decision]:
    made = [Decision.model_validate(row._asdict()) for row in rows]
    made += [Decision(agent=agent, reason=reason) for agent, reason in reasons.items()]
    return sorted(made, key=lambda each: each.agent)


def history(
    db: sa.Connection, repository_id: int, number: int, limit: int
) -> list[tuple[Delivery, list[Decision]]]:
    """Return an item's dispatched deliveries with their decisions, newest first."""
    query = (
        deliveries.select()
        .where(deliveries.c.repository_id == repository_id, deliveries.c.number == number)
        .where(deliveries.c.outcome.is_not(None))
        .order_by(deliveries.c.received_at.desc())
        .limit(limit)
    )
    found = [Delivery.model_validate(row._mapping) for row in db.execute(query)]
    made = decisions_by_delivery(db, [each.id for each in found])
    return [(each, made[each.id]) for each in found]


def events_by(
    db: sa.Connection, repository_id: int, login: str, *, until: datetime
) -> list[tuple[Event, datetime]]:
    """Return a person's newest events in a repository, each with its time of arrival."""
    query = (
        sa.select(deliveries.c.content, deliveries.c.received_at)
        .where(deliveries.c.repository_id == repository_id, deliveries.c.actor == login)
        .where(deliveries.c.received_at <= until)
        .order_by(deliveries.c.received_at.desc())
        .limit(RECENT_EVENTS)
    )
    return [(Event.model_validate(row.content), row.received_at) for row in db.execute(query)]
