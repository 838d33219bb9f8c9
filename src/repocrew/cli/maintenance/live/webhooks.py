"""Checks that the probes' events reach GitHub's delivery log, and from there the server."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import aiohttp

from repocrew.cli.maintenance.database import open_database
from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, note, ok
from repocrew.github import DeliveryAttempt, GitHub
from repocrew.github.markers import CLOCK_SKEW
from repocrew.settings import Settings, SettingsError
from repocrew.store import deliveries

WAIT_SECONDS = 30
# A server that polls needs a few seconds more, after GitHub has logged a failed attempt.
POLL_WAIT_SECONDS = 10
# Our server answers with this. Any other success comes from something else at that address.
STORED = 202
_WEBHOOK_PAGE = '"Webhook" in the App\'s settings on GitHub'


@dataclass(frozen=True)
class DeliveryWatch:
    settings: Settings
    github: GitHub
    repository_id: int
    since: datetime
    earlier: set[int]
    """The ids of the entries from before the run. Times cannot tell, since clocks differ."""

    @classmethod
    async def begin(cls, settings: Settings, github: GitHub, repository_id: int) -> Self:
        since = datetime.now(UTC) - CLOCK_SKEW
        earlier = {each.id async for each in github.deliveries(since)}
        return cls(settings, github, repository_id, since, earlier)

    async def check(self, events: Collection[str], stop: asyncio.Event) -> list[Diagnostic]:
        logged = await self._logged(events, stop)
        if stop.is_set():
            return []
        if missing := sorted(set(events) - logged.keys()):
            cause = f"After {WAIT_SECONDS} s, the delivery log has no {', '.join(missing)} event"
            found = [fault(cause, f"that {_WEBHOOK_PAGE} is active, and the App's events")]
        else:
            found = [ok(f"The delivery log lists these events: {', '.join(sorted(logged))}.")]
        if attempts := list(logged.values()):
            if not await self.github.delivery_payload(attempts[0].id):
                found.append(fault("The log holds no payloads, so `serve --poll` cannot work"))
            found.append(await self._arrival(attempts, stop))
        return found

    async def _logged(
        self, events: Collection[str], stop: asyncio.Event
    ) -> dict[str, DeliveryAttempt]:
        """Returns the first new delivery of each of these events."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            logged = {
                each.event: each
                async for each in self.github.deliveries(self.since)
                if each.id not in self.earlier and each.event in events
                if each.repository_id == self.repository_id
            }
            if logged.keys() >= set(events) or not await _pause(stop, deadline):
                return logged

    async def _arrival(self, attempts: list[DeliveryAttempt], stop: asyncio.Event) -> Diagnostic:
        failed = [each for each in attempts if each.status_code != STORED]
        if not failed:
            return ok("They reached the server, which accepted their signatures.")
        if any(each.status_code == 401 for each in failed):
            return fault("The server refused their signatures", "GITHUB_WEBHOOK_SECRET")
        if not await _is_up(self.settings):
            return note("No server is running, so their arrival was not tested.")
        deadline = time.monotonic() + POLL_WAIT_SECONDS
        while await self._not_stored(failed):
            if not await _pause(stop, deadline):
                outcome = failed[0].status or failed[0].status_code
                cause = f"The server is running, but they did not reach it (GitHub: {outcome})"
                return fault(cause, f"the URL under {_WEBHOOK_PAGE}, or use `serve --poll`")
        return ok("The server took them from the delivery log.")

    async def _not_stored(self, attempts: list[DeliveryAttempt]) -> set[str]:
        guids = {each.guid for each in attempts}
        with suppress(SettingsError), open_database(self.settings) as db:
            return guids - await db.read(deliveries.known, list(guids))
        return guids


async def _pause(stop: asyncio.Event, deadline: float) -> bool:
    """Waits a moment, and returns whether to keep waiting."""
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), 1)
    return not stop.is_set() and time.monotonic() < deadline


async def _is_up(settings: Settings) -> bool:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http:
        for address in filter(None, (f"http://127.0.0.1:{settings.port}", settings.public_url)):
            with suppress(aiohttp.ClientError, TimeoutError):
                async with http.get(f"{address}/healthz", allow_redirects=False) as response:
                    if response.status == 200 and response.content_type == "application/json":
                        return True
    return False
