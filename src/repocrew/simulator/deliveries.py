"""Webhook deliveries: signed, sent in the background, logged, and never retried."""

import asyncio
import hmac
import json
import time
import uuid
from dataclasses import dataclass, field
from io import BytesIO

import aiohttp

from repocrew.simulator.errors import Json
from repocrew.simulator.observers import Observer
from repocrew.simulator.state import now

TIMEOUT = aiohttp.ClientTimeout(total=10)
MAX_PAYLOAD_BYTES = 25 * 2**20
_ITEM_ACTIONS = "opened edited closed reopened labeled unlabeled assigned unassigned"
# Every event that is ever sent, with its actions.
KINDS = {
    "check_run": "created completed rerequested requested_action",
    "check_suite": "rerequested",
    "installation": "created deleted",
    "installation_repositories": "added removed",
    "issue_comment": "created edited deleted",
    "issues": _ITEM_ACTIONS,
    "merge_group": "checks_requested",
    "pull_request": f"{_ITEM_ACTIONS} synchronize ready_for_review "
    "review_requested review_request_removed",
    "pull_request_review": "submitted edited dismissed",
    "pull_request_review_comment": "created edited deleted",
    "pull_request_review_thread": "resolved unresolved",
    "push": "",
    "release": "published",
    "repository": "renamed edited transferred privatized publicized",
    "workflow_run": "completed",
}


@dataclass(frozen=True)
class WebhookDelivery:
    guid: str
    event: str
    action: str | None
    installation_id: int
    repository_id: int | None
    headers: dict[str, str]
    body: bytes


@dataclass
class Attempt:
    id: int
    delivery: WebhookDelivery
    redelivery: bool
    delivered_at: str = field(default_factory=now)
    duration: float = 0
    outcome: str = ""
    # The status is None while the attempt is under way, and 0 if no response came.
    status: int | None = None


class WebhookSender:
    def __init__(self, url: str, secret: str, observers: list[Observer]) -> None:
        self.url = url
        self.attempts: list[Attempt] = []
        self.deliveries: dict[str, WebhookDelivery] = {}
        self._secret = secret.encode()
        self._observers = observers
        self._in_flight: set[asyncio.Task[Attempt]] = set()
        # The connector's own limit would count the wait for a connection towards the time-out.
        self._slots = asyncio.Semaphore(64)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True), timeout=TIMEOUT
        )

    def send(self, event: str, payload: Json) -> None:
        assert payload.get("action", "") in KINDS[event].split(" ")
        body = json.dumps(payload).encode()
        if len(body) > MAX_PAYLOAD_BYTES:
            return
        guid = str(uuid.uuid4())
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/simulator",
            "X-GitHub-Delivery": guid,
            "X-GitHub-Event": event,
            "X-GitHub-Hook-Installation-Target-Type": "integration",
            "X-Hub-Signature": "sha1=" + hmac.digest(self._secret, body, "sha1").hex(),
            "X-Hub-Signature-256": "sha256=" + hmac.digest(self._secret, body, "sha256").hex(),
        }
        installation_id = payload["installation"]["id"]
        repository_id = payload.get("repository", {}).get("id")
        self.deliveries[guid] = WebhookDelivery(
            guid, event, payload.get("action"), installation_id, repository_id, headers, body
        )
        for observer in self._observers:
            observer.delivered(event, body)
        self.attempt(self.deliveries[guid], redelivery=False)

    def attempt(self, delivery: WebhookDelivery, *, redelivery: bool) -> asyncio.Task[Attempt]:
        self.attempts.append(Attempt(len(self.attempts) + 1, delivery, redelivery))
        task = asyncio.create_task(self._post(self.attempts[-1]))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return task

    async def settle(self) -> None:
        while self._in_flight:
            await asyncio.wait(self._in_flight)

    async def close(self) -> None:
        for task in self._in_flight:
            task.cancel()
        await self.settle()
        await self._http.close()

    async def _post(self, attempt: Attempt) -> Attempt:
        delivery = attempt.delivery
        async with self._slots:
            started = time.monotonic()
            try:
                async with self._http.post(
                    self.url,
                    data=BytesIO(delivery.body),
                    headers=delivery.headers,
                    allow_redirects=False,
                ) as response:
                    attempt.status = response.status
                failure = f"Invalid HTTP Response: {response.status}"
                attempt.outcome = "OK" if response.status < 300 else failure
            except TimeoutError:
                attempt.status, attempt.outcome = 0, "timed out"
            except aiohttp.ClientError:
                attempt.status, attempt.outcome = 0, "failed to connect to host"
            attempt.duration = round(time.monotonic() - started, 2)
        return attempt
