"""`serve --poll`: takes deliveries from the App's delivery log, since no webhook can reach us."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from repocrew.engine.delivery_log import DeliveryLog
from repocrew.engine.intake import delivery_from
from repocrew.github import DeliveryAttempt, GitHub, NotFound
from repocrew.store.database import now
from repocrew.store.deliveries import Delivery
from repocrew.triggers.payloads import MalformedPayload

log = logging.getLogger(__name__)

POLL_SECONDS = 3


@dataclass(frozen=True)
class Poller:
    delivery_log: DeliveryLog
    github: GitHub
    receive: Callable[[Delivery], Awaitable[None]]

    async def poll(self) -> None:
        scan = await self.delivery_log.scan()
        for attempts in scan.missing:
            # A delivery that was answered before our first start belongs to another database.
            answered = [each.delivered_at for each in attempts if each.succeeded]
            if not any(at <= scan.first_start for at in answered):
                await self._take(attempts[-1])
        await self.delivery_log.mark_checked(scan)

    async def _take(self, attempt: DeliveryAttempt) -> None:
        """No signature is checked: the payload comes from GitHub's API, at our own request."""
        try:
            payload = await self.github.delivery_payload(attempt.id)
            delivery = delivery_from(attempt.guid, attempt.event, payload)
        except NotFound:
            return  # The next poll overlaps with this one, and asks again.
        except MalformedPayload as error:
            log.warning("Delivery %s cannot be read: %s", attempt.guid, error)
            # Storing it keeps it from being fetched at every poll.
            delivery = Delivery(
                id=attempt.guid,
                name=attempt.event,
                action=attempt.action or "",
                content=None,
                received_at=now(),
                outcome=str(error),
            )
        await self.receive(delivery)
