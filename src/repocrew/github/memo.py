"""A cache whose misses are loaded once, however many callers are waiting."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from cachetools import Cache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    def __init__(self, cache: "Cache[K, V]") -> None:
        self.cache = cache
        self._loading: dict[K, asyncio.Task[V]] = {}

    async def get(self, key: K, load: Callable[[], Awaitable[V]]) -> V:
        with suppress(KeyError):
            return self.cache[key]
        if key not in self._loading:
            task = self._loading[key] = asyncio.create_task(self._load(key, load))
            # Retrieve the error, or asyncio logs it when every caller has been cancelled.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        # One caller being cancelled must not fail the others.
        return await asyncio.shield(self._loading[key])

    async def _load(self, key: K, load: Callable[[], Awaitable[V]]) -> V:
        try:
            value = await load()
        finally:
            del self._loading[key]
        with suppress(ValueError):  # The value is larger than the whole cache.
            self.cache[key] = value
        return value
