"""Deliveries as they arrived, and what was decided about each agent."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.store.database import given, upserts
from repocrew.store.tables import decisions, deliveries
from repocrew.triggers.events import AccessChange, Event

_ONE = deliveries.c.id == given("delivery")
_GET = deliveries.select().where(_ONE)
_UPDATE = deliveries.update().where(_ONE)
_ADD = upserts(deliveries, lambda new: new.on_conflict_do_nothing().returning(deliveries.c.id))
_DECIDE = decisions.insert()
_DECISIONS = (
    decisions.select()
    .where(decisions.c.delivery_id.in_(given("deliveries")))
    .order_by(decisions.c.agent)
)
_FORGET_PUT_OFF = (
    decisions.delete()
    .where(decisions.c.put_off_by == given("session"))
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
    def lane(self) -> str:
        """Deliveries in one lane are dispatched one after another."""
        if isinstance(self.content, Event):
            return f"{self.content.repository.id}#{self.content.number or ''}"
        return "installations"


class Decision(BaseModel, frozen=True):
    agent: str
    reason: str
    session_id: int | None = None
    put_off_by: int | None = None
    # A person could lift what stands in the way, and should be told.
    blocked: bool = False


def add(db: sa.Connection, delivery: Delivery) -> bool:
    """False if it was here already."""
    values = {**delivery.model_dump(exclude={"content"}), "actor": ""}
    if content := delivery.content:
        values["content"] = content.model_dump(mode="json")
    if isinstance(content, Event):
        values.update(
            repository_id=content.repository.id, number=content.number, actor=content.actor
        )
    return db.execute(_ADD[db.dialect.name], values).first() is not None


def get(db: sa.Connection, delivery_id: str) -> Delivery | None:
    row = db.execute(_GET, {"delivery": delivery_id}).first()
    return Delivery.model_validate(row._mapping) if row else None


def outcome_of(db: sa.Connection, delivery_id: str) -> str | None:
    query = sa.select(deliveries.c.outcome).where(deliveries.c.id == delivery_id)
    outcome: str | None = db.scalar(query)
    return outcome


def known(db: sa.Connection, delivery_ids: Sequence[str]) -> set[str]:
    return set(db.scalars(sa.select(deliveries.c.id).where(deliveries.c.id.in_(delivery_ids))))


def settle(db: sa.Connection, delivery_id: str, outcome: str) -> None:
    db.execute(_UPDATE, {"delivery": delivery_id, "outcome": outcome})


def file_under(db: sa.Connection, delivery_id: str, number: int) -> None:
    db.execute(_UPDATE, {"delivery": delivery_id, "number": number})


def add_decisions(db: sa.Connection, delivery_id: str, decided: Sequence[Decision]) -> None:
    if decided:
        rows = [{"delivery_id": delivery_id, **each.model_dump()} for each in decided]
        db.execute(_DECIDE, rows)


def reopen_put_off(db: sa.Connection, session_id: int) -> list[Delivery]:
    """Forgets the decisions that waited for a session, and gives their deliveries, oldest first."""
    ids = list(db.scalars(_FORGET_PUT_OFF, {"session": session_id}))
    if not ids:
        return []
    query = deliveries.select().where(deliveries.c.id.in_(ids)).order_by(deliveries.c.received_at)
    return [Delivery.model_validate(row._mapping) for row in db.execute(query)]


def decisions_of(db: sa.Connection, delivery_ids: Sequence[str]) -> dict[str, list[Decision]]:
    found: dict[str, list[Decision]] = {each: [] for each in delivery_ids}
    for row in db.execute(_DECISIONS, {"deliveries": delivery_ids}):
        found[row.delivery_id].append(Decision.model_validate(row._mapping))
    return found


def history(
    db: sa.Connection, repository_id: int, number: int, limit: int
) -> list[tuple[Delivery, list[Decision]]]:
    """An item's dispatched deliveries, newest first."""
    query = (
        deliveries.select()
        .where(deliveries.c.repository_id == repository_id, deliveries.c.number == number)
        .where(deliveries.c.outcome.is_not(None))
        .order_by(deliveries.c.received_at.desc())
        .limit(limit)
    )
    found = [Delivery.model_validate(row._mapping) for row in db.execute(query)]
    decided = decisions_of(db, [each.id for each in found])
    return [(each, decided[each.id]) for each in found]
