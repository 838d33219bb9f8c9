"""Keeps a flood of one repository's deliveries from delaying those of other repositories."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

CONCURRENT_DELIVERIES = 100
# A delivery that takes longer is waiting, say for the write limit, and must not block the rest.
HOLD_SECONDS = 2


class DispatchLimiter:
    """Limits how many deliveries of each repository are dispatched at once."""

    def __init__(self) -> None:
        self._slots: WeakValueDictionary[int, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def slot(self, repository_id: int) -> AsyncIterator[None]:
        slots = self._slots.setdefault(repository_id, asyncio.Semaphore(CONCURRENT_DELIVERIES))
        await slots.acquire()

        def release() -> None:
            if not timer.cancelled():
                timer.cancel()
                slots.release()

        timer = asyncio.get_running_loop().call_later(HOLD_SECONDS, release)
        try:
            yield
        finally:
            release()
