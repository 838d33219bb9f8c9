"""Reading Markdown takes up to a second on the largest body, which the event loop cannot spare."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

# Text of this length is usually read in less time than a change of thread takes.
SHORT_CHARACTERS = 1_000

Value = TypeVar("Value")


async def offloaded(work: Callable[[], Value], *texts: str) -> Value:
    """Does `work` on these texts: at once if they are short, else in a thread."""
    if sum(map(len, texts)) <= SHORT_CHARACTERS:
        return work()
    return await asyncio.to_thread(work)
