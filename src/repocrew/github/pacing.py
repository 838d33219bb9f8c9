"""How fast requests are sent, and how long a failing one is tried."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiolimiter import AsyncLimiter

CONCURRENT_REQUESTS = 90  # GitHub allows 100.
FIRST_BACKOFF_SECONDS = 0.2


@dataclass(frozen=True)
class RetryPolicy:
    tries: int = 8
    timeout: float = 30
    """Seconds of silence after which a connection is given up."""
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep
    """Does all waiting for back-off and rate limits."""

    @staticmethod
    def backoff(failures: int) -> float:
        return FIRST_BACKOFF_SECONDS * 2.0 ** (failures - 1) * random.uniform(1, 1.25)


class Pace:
    """How many writes a minute each installation may make from this node. 0 is no limit."""

    def __init__(self, default: int) -> None:
        self.limits: dict[int, int] = {}
        """For the installations whose limit is known."""
        self.nodes = 1
        """How many share each limit."""
        self._default = default

    def of(self, installation_id: int) -> float:
        return self.limits.get(installation_id, self._default) / self.nodes


class Lane:
    """What the requests that GitHub counts together (an installation's, say) have to share."""

    def __init__(self, writes_per_minute: Callable[[], float] = lambda: 0) -> None:
        self.slots = asyncio.Semaphore(CONCURRENT_REQUESTS)
        self._writes_per_minute = writes_per_minute
        self._limiters: dict[float, AsyncLimiter] = {}
        self._held_until: dict[str, float] = {}

    async def pace_write(self) -> None:
        if rate := self._writes_per_minute():
            if rate not in self._limiters:
                burst = max(rate, 1)
                self._limiters[rate] = AsyncLimiter(burst, 60 * burst / rate)
            await self._limiters[rate].acquire()

    def hold(self, quota: str, seconds: float) -> None:
        """Stops all who draw on this quota: GitHub bans clients that keep asking."""
        until = time.monotonic() + seconds
        self._held_until[quota] = max(until, self._held_until.get(quota, 0))

    async def wait_out_hold(self, quota: str, retry_policy: RetryPolicy) -> None:
        while (until := self._held_until.get(quota)) is not None:
            await retry_policy.sleep(max(until - time.monotonic(), 0))
            if self._held_until.get(quota) == until:
                del self._held_until[quota]
