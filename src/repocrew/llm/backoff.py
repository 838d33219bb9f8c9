"""Lets all calls to a busy model back off together, so that they do not keep it busy."""

import asyncio
import random
import time
from contextlib import suppress

from repocrew.llm.errors import ModelBusy

# A refusal comes quickly, so a trial request that has had none after this long probably got in.
_TRIAL_SECONDS = 2
# When the model recovers, the waiting calls are let through up to this far apart.
_RELEASE_SECONDS = 0.05


class SharedBackoff:
    """While the model is busy, calls queue up, and take turns at trying it."""

    def __init__(self, wait_seconds: float) -> None:
        """`wait_seconds` is the total time that one call may wait."""
        self.first_pause = min(1, wait_seconds / 16)
        self.longest_pause = min(20, wait_seconds / 4)
        #: The error that makes calls wait. It is None while the model answers.
        self.error: ModelBusy | None = None
        self._wait_seconds = wait_seconds
        self._pause = 0.0
        self._failed_at = 0.0
        self._next_trial = 0.0
        self._queue = asyncio.Lock()
        self._recovered = asyncio.Event()

    def seconds_left(self) -> float:
        return max(0, self._next_trial - time.monotonic()) if self.error else 0

    async def wait_for_turn(self, deadline: float) -> None:
        """Raises the model's last error if the turn does not come before the deadline."""
        if (error := self.error) is None:
            return
        if self._next_trial > deadline:
            raise ModelBusy(str(error), self.seconds_left())
        try:
            async with asyncio.timeout(max(0, deadline - time.monotonic())), self._queue:
                await self._wait_at_front()
        except TimeoutError:
            if self.error:
                raise ModelBusy(str(self.error)) from None

    async def _wait_at_front(self) -> None:
        while seconds := self.seconds_left():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._recovered.wait(), seconds)
        if self.error:
            self._next_trial = time.monotonic() + min(self._pause, _TRIAL_SECONDS)
        else:
            await asyncio.sleep(random.uniform(0, _RELEASE_SECONDS))

    def failed(self, error: ModelBusy, started: float) -> None:
        # No call may wait that long, so none is queued, and each gets its own refusal.
        if (error.retry_after or 0) > self._wait_seconds:
            return
        now = time.monotonic()
        # Requests that were under way together count as one failure.
        if started >= self._failed_at:
            self._pause = min(self._pause * 2 or self.first_pause, self.longest_pause)
            self._failed_at = now
        pause = max(self._pause * random.uniform(0.7, 1), error.retry_after or 0)
        self._next_trial = max(self._next_trial, now + pause)
        self.error = error
        self._recovered.clear()

    def answered(self, started: float) -> None:
        """An answer to a request from before the last failure says nothing about the present."""
        if started >= self._failed_at:
            self.error, self._pause, self._next_trial = None, 0, 0
            self._recovered.set()
