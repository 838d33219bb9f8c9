"""Sends equal requests that are made at the same moment as one."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable

from repocrew.github.responses import ApiResponse


class RequestCoalescer:
    """Callers can join a request only before it is sent, so none gets a stale response."""

    def __init__(self) -> None:
        self._unsent: dict[Hashable, asyncio.Future[ApiResponse | None]] = {}

    async def send(
        self, key: Hashable, request: Callable[[], Awaitable[ApiResponse]]
    ) -> ApiResponse:
        if key in self._unsent:
            # If the first caller fails or is cancelled, each of the others sends its own.
            return await asyncio.shield(self._unsent[key]) or await request()
        shared = self._unsent[key] = asyncio.get_running_loop().create_future()
        response = None
        try:
            await self._let_others_join(key)
            response = await request()
        finally:
            shared.set_result(response)
        return response

    async def _let_others_join(self, key: Hashable) -> None:
        try:
            await asyncio.sleep(0)
        finally:
            del self._unsent[key]
