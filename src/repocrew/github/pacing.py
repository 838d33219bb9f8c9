"""How fast requests are sent, and how long a failing one is retried."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from tenacity import AsyncRetrying, stop_after_attempt, wait_exponential, wait_random_exponential

from repocrew.github.write_limiter import WriteLimiter

CONCURRENT_REQUESTS = 90  # GitHub allows 100.

# The wait doubles with each failure. The jitter doubles too, so that many callers spread out.
backoff = wait_exponential(multiplier=0.2) + wait_random_exponential(multiplier=0.05)


@dataclass(frozen=True)
class RetryPolicy:
    tries: int = 8
    timeout: float = 30
    """Seconds of silence after which a connection is given up."""
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep
    """Tests replace it, so that back-off and rate limits take no time."""

    def retrying(self, **options: Any) -> AsyncRetrying:
        """Returns a tenacity loop with this policy. `options` say what to retry."""
        defaults: dict[str, Any] = {
            "stop": stop_after_attempt(self.tries),
            "wait": backoff,
            "reraise": True,
        }
        return AsyncRetrying(sleep=self._sleep_if_needed, **defaults | options)

    async def _sleep_if_needed(self, seconds: float) -> None:
        if seconds:
            await self.sleep(seconds)


class Throttle:
    """The limits on requests that GitHub counts together, such as one installation's."""

    def __init__(self, writes: WriteLimiter | None = None) -> None:
        self.connections = asyncio.Semaphore(CONCURRENT_REQUESTS)
        self.writes = writes
        self._paused_until: dict[str, float] = {}

    def pause(self, quota: str, seconds: float) -> None:
        """Holds back all requests on this quota, since GitHub bans clients that keep trying."""
        until = time.monotonic() + seconds
        self._paused_until[quota] = max(until, self._paused_until.get(quota, 0))

    async def wait_while_paused(self, quota: str, retry_policy: RetryPolicy) -> None:
        while (until := self._paused_until.get(quota)) is not None:
            await retry_policy.sleep(max(until - time.monotonic(), 0))
            if self._paused_until.get(quota) == until:
                del self._paused_until[quota]
