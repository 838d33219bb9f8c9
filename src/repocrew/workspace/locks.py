"""File locks, which the kernel releases when their holder dies."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path


@asynccontextmanager
async def locked(path: Path, kind: int) -> AsyncIterator[int]:
    """Polls for the lock, so that waiting can be cancelled."""
    with lock_file(path) as descriptor:
        while not try_lock(descriptor, kind):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        yield descriptor


@contextmanager
def lock_file(path: Path) -> Iterator[int]:
    """Opens a folder, or a file that is created if need be."""
    descriptor = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
