"""Pipes to a sandbox, and the part of its output that is kept."""

import asyncio
import os
from contextlib import ExitStack


class HeadAndTail:
    def __init__(self, keep: int) -> None:
        self._half = max(1, keep // 2)
        self._head = bytearray()
        self._tail = bytearray()
        self.total = 0

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._half]

    def text(self) -> str:
        missing = self.total - len(self._head) - len(self._tail)
        gap = f"\n[… {missing:,} bytes left out …]\n" if missing else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    # Otherwise `> /dev/stderr` fails for a sandbox that runs as another user.
    os.fchmod(ends[0], 0o666)
    return ends


async def pipe_out(
    limit: int, ours: ExitStack, theirs: ExitStack
) -> tuple[asyncio.StreamReader, int]:
    """A stream to read, and the descriptor that the sandbox writes to."""
    read, write = _pipe()
    theirs.callback(os.close, write)
    reader = asyncio.StreamReader(limit)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(read, "rb", 0)
    )
    ours.callback(transport.close)
    return reader, write


async def pipe_in(ours: ExitStack, theirs: ExitStack) -> tuple[asyncio.StreamWriter, int]:
    """A stream to write, and the descriptor that the sandbox reads from."""
    read, write = _pipe()
    theirs.callback(os.close, read)
    loop = asyncio.get_running_loop()
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(write, "wb", 0)
    )
    ours.callback(transport.close)
    return asyncio.StreamWriter(transport, protocol, None, loop), read
