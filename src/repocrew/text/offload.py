"""Keeps Markdown parsing, which takes up to a second for the largest body, off the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

# Text up to this length is usually parsed faster than a thread can take it over.
SHORT_CHARACTERS = 1_000

Value = TypeVar("Value")


async def offloaded(work: Callable[[], Value], *texts: str) -> Value:
    """Does `work` on these texts: at once if they are short, else in a thread."""
    if sum(map(len, texts)) <= SHORT_CHARACTERS:
        return work()
    return await asyncio.to_thread(work)
