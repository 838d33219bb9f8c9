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
_OF_ITEMS = "opened edited closed reopened labeled unlabeled assigned unassigned"
# Every event that is ever sent, with its actions.
KINDS = {
    "check_run": "created completed rerequested requested_action",
    "check_suite": "rerequested",
    "installation": "created deleted",
    "installation_repositories": "added removed",
    "issue_comment": "created edited deleted",
    "issues": _OF_ITEMS,
    "merge_group": "checks_requested",
    "pull_request": f"{_OF_ITEMS} synchronize ready_for_review "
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
class Delivery:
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
    delivery: Delivery
    redelivery: bool
    delivered_at: str = field(default_factory=now)
    duration: float = 0
    outcome: str = ""
    # None while under way; 0 if no answer came.
    status: int | None = None


class Courier:
    def __init__(self, url: str, secret: str, observers: list[Observer]) -> None:
        self.url = url
        self.attempts: list[Attempt] = []
        self.deliveries: dict[str, Delivery] = {}
        self._secret = secret.encode()
        self._observers = observers
        self._under_way: set[asyncio.Task[Attempt]] = set()
        # Waiting for a turn here, not in the connector, keeps the wait out of the time-out.
        self._turns = asyncio.Semaphore(64)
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
        self.deliveries[guid] = Delivery(
            guid, event, payload.get("action"), installation_id, repository_id, headers, body
        )
        for observer in self._observers:
            observer.delivered(event, body)
        self.attempt(self.deliveries[guid], redelivery=False)

    def attempt(self, delivery: Delivery, *, redelivery: bool) -> asyncio.Task[Attempt]:
        self.attempts.append(Attempt(len(self.attempts) + 1, delivery, redelivery))
        task = asyncio.create_task(self._post(self.attempts[-1]))
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return task

    async def settle(self) -> None:
        while self._under_way:
            await asyncio.wait(self._under_way)

    async def close(self) -> None:
        for task in self._under_way:
            task.cancel()
        await self.settle()
        await self._http.close()

    async def _post(self, attempt: Attempt) -> Attempt:
        delivery = attempt.delivery
        async with self._turns:
            started = time.monotonic()
            try:
                async with self._http.post(
                    self.url,
                    data=BytesIO(delivery.body),
                    headers=delivery.headers,
                    allow_redirects=False,
                ) as answer:
                    attempt.status = answer.status
                fine = answer.status < 300
                attempt.outcome = "OK" if fine else f"Invalid HTTP Response: {answer.status}"
            except TimeoutError:
                attempt.status, attempt.outcome = 0, "timed out"
            except aiohttp.ClientError:
                attempt.status, attempt.outcome = 0, "failed to connect to host"
            attempt.duration = round(time.monotonic() - started, 2)
        return attempt
