"""Finds the events that a person caused, among the stored deliveries."""

from datetime import datetime

import sqlalchemy as sa

from repocrew.store.tables import deliveries
from repocrew.triggers.events import Event

MOST_RECENT = 100


def events_by(
    db: sa.Connection, repository_id: int, login: str, *, until: datetime
) -> list[tuple[Event, datetime]]:
    """Return a person's newest events in a repository, each with its time of arrival."""
    query = (
        sa.select(deliveries.c.content, deliveries.c.received_at)
        .where(deliveries.c.repository_id == repository_id, deliveries.c.actor == login)
        .where(deliveries.c.received_at <= until)
        .order_by(deliveries.c.received_at.desc())
        .limit(MOST_RECENT)
    )
    return [(Event.model_validate(row.content), row.received_at) for row in db.execute(query)]
