"""What GitHub sent, and why each agent did or did not start."""

from datetime import datetime

from repocrew.store import bad_signatures, deliveries, listings
from repocrew.store.bad_signatures import BadSignatures
from repocrew.triggers.events import Event
from repocrew.web.operations.errors import validating
from repocrew.web.operations.models import ItemFilter, ListQuery, Page, View
from repocrew.web.operations.viewer import Viewer


class DeliveryQuery(ListQuery, frozen=True):
    number: ItemFilter | None = None
    """The number of an issue or pull request."""


class DecisionView(View, frozen=True):
    agent: str
    started: bool
    reason: str
    session_id: int | None


class DeliveryView(View, frozen=True):
    id: str
    event: str
    action: str
    repository: str | None
    number: int | None
    actor: str
    url: str | None
    """The comment on GitHub that caused it, or else the issue or pull request."""
    outcome: str | None
    """Null until the delivery has been dispatched."""
    received_at: datetime
    decisions: list[DecisionView]


class DeliveryPage(Page, frozen=True):
    deliveries: list[DeliveryView]
    bad_signatures: BadSignatures | None
    """Counted for the whole server, since a refused delivery's repository is unknown."""


async def page(viewer: Viewer, query: DeliveryQuery) -> DeliveryPage:
    """Newest first."""
    db, scopes = viewer.db, await viewer.listed_scopes(query.scope)
    with validating():
        rows, cursor = await db.read(listings.deliveries_in, scopes, query, number=query.number)
    decided = await db.read(deliveries.decisions_by_delivery, [row.id for row in rows])
    views = [
        DeliveryView(
            **row._asdict(),
            event=row.name,
            url=_url(viewer, row.content) if row.repository else None,
            decisions=[
                DecisionView(**each.model_dump(), started=each.session_id is not None)
                for each in decided[row.id]
            ],
        )
        for row in rows
    ]
    refused = await db.read(bad_signatures.recent)
    return DeliveryPage(deliveries=views, next=cursor, bad_signatures=refused)


def _url(viewer: Viewer, content: object) -> str | None:
    # Retention removes the content.
    return Event.model_validate(content).url(viewer.services.github.urls.web) if content else None
