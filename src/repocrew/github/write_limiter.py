"""Keeps an installation's writes within GitHub's limits, and shares them between repositories."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

from repocrew.github.errors import WriteSkipped

GITHUB_PER_MINUTE = 80
GITHUB_PER_HOUR = 500
# A repository may hold this many slots for each one that is still free. So a busy repository gets
# four fifths of a window, and a quiet one finds room at once.
SLOTS_PER_FREE_SLOT = 4
RECHECK_SECONDS = 0.1

_is_optional = ContextVar("is_optional", default=False)


@contextmanager
def optional_writes() -> Iterator[None]:
    """Marks writes that only show progress. When slots are scarce they raise `WriteSkipped`."""
    token = _is_optional.set(True)
    try:
        yield
    finally:
        _is_optional.reset(token)


class WriteLimits:
    """The writes a minute that each installation may make. 0 is no limit."""

    def __init__(self, default: int) -> None:
        self.by_installation: dict[int, int] = {}
        """Holds only the installations whose own setting has been read."""
        self.nodes = 1
        """The number of nodes that split each limit."""
        self._default = default

    def of(self, installation_id: int) -> int:
        return self.by_installation.get(installation_id, self._default)


class _Window:
    """A sliding window. A write holds a slot from its start until `seconds` after its end.

    GitHub counts the write at some moment while it runs, so it never sees more than the limit.
    """

    def __init__(self, seconds: float, optional_share: float) -> None:
        self._seconds = seconds
        self._optional_share = optional_share
        self._held: Counter[int | None] = Counter()
        self._total = 0
        self._finished: deque[tuple[float, int | None]] = deque()

    def has_room(self, repository: int | None, limit: float, now: float, *, optional: bool) -> bool:
        # A node whose share is below one write gets one slot, which is held for longer.
        slots, seconds = max(int(limit), 1), self._seconds / min(limit, 1)
        while self._finished and self._finished[0][0] + seconds <= now:
            self._held[self._finished.popleft()[1]] -= 1
            self._total -= 1
        share = self._optional_share if optional else SLOTS_PER_FREE_SLOT
        return self._held[repository] + 1 <= share * (slots - self._total)

    def start(self, repository: int | None) -> None:
        self._held[repository] += 1
        self._total += 1

    def finish(self, repository: int | None, now: float) -> None:
        self._finished.append((now, repository))


class WriteLimiter:
    """Limits the writes of one installation on one node."""

    def __init__(
        self,
        limits: WriteLimits,
        installation_id: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._limits = limits
        self._installation_id = installation_id
        self._clock = clock
        self._minute = _Window(60, optional_share=0.5)
        self._hour = _Window(3600, optional_share=1)
        self._queues: WeakValueDictionary[int | None, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def slot(self, repository: int | None) -> AsyncIterator[None]:
        """Waits until the repository may write. Its writes take their turns in order."""
        if not self._limits.of(self._installation_id):
            yield
            return
        queue = self._queues.setdefault(repository, asyncio.Lock())
        # An optional write never queues, since the writes ahead of it would use up the room.
        if _is_optional.get() and (queue.locked() or not self._has_room(repository, optional=True)):
            raise WriteSkipped(429, "Skipped, to keep the write limit for results")
        async with queue:
            # This polls, since nothing signals that a slot has expired or the limit has changed.
            while not self._has_room(repository):  # noqa: ASYNC110
                await asyncio.sleep(RECHECK_SECONDS)
            for window in (self._minute, self._hour):
                window.start(repository)
        try:
            yield
        finally:
            for window in (self._minute, self._hour):
                window.finish(repository, self._clock())

    def _has_room(self, repository: int | None, *, optional: bool = False) -> bool:
        if not (per_minute := self._limits.of(self._installation_id)):
            return True
        # A higher limit for a minute implies a server that also allows more in an hour.
        per_hour = GITHUB_PER_HOUR * max(per_minute / GITHUB_PER_MINUTE, 1)
        return all(
            window.has_room(
                repository, limit / self._limits.nodes, self._clock(), optional=optional
            )
            for window, limit in ((self._minute, per_minute), (self._hour, per_hour))
        )
