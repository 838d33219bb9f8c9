"""Lets a burst of equal requests go as one."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable

from repocrew.github.responses import ApiResponse


class RequestCoalescer:
    """A request can be joined only before it leaves, so no answer is older than its question."""

    def __init__(self) -> None:
        self._leaving: dict[Hashable, asyncio.Future[ApiResponse | None]] = {}

    async def ask(self, key: Hashable, send: Callable[[], Awaitable[ApiResponse]]) -> ApiResponse:
        if key in self._leaving:
            # If the first fails or is cancelled, each of the others asks for itself.
            return await asyncio.shield(self._leaving[key]) or await send()
        shared = self._leaving[key] = asyncio.get_running_loop().create_future()
        answer = None
        try:
            await self._let_others_join(key)
            answer = await send()
        finally:
            shared.set_result(answer)
        return answer

    async def _let_others_join(self, key: Hashable) -> None:
        try:
            await asyncio.sleep(0)
        finally:
            del self._leaving[key]
