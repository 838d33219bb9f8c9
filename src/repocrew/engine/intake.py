"""Builds the delivery to store, whether its payload came by webhook or from the delivery log."""

from repocrew.store.database import now
from repocrew.store.deliveries import Delivery
from repocrew.triggers.payloads import Payload, read_delivery


def delivery_from(guid: str, event: str, payload: Payload) -> Delivery:
    """Raises `MalformedPayload` if the payload is not one of this event."""
    received_at = now()
    content = read_delivery(event, payload, received_at)
    return Delivery(
        id=guid,
        name=event,
        action=str(payload.get("action") or ""),
        content=content,
        received_at=received_at,
        outcome=None if content else "No trigger uses this event.",
    )
