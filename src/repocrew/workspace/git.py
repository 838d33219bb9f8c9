"""Runs git on a bare repository, ignoring the machine's configuration and environment."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from repocrew.workspace.errors import WorkspaceError

CHUNK_BYTES = 1 << 16
STDERR_BYTES = 2000
MAX_RECORD_BYTES = 1 << 20

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C.UTF-8",
}
_SETTINGS = (
    "core.quotePath=false",
    # Together these bound how much of the store one git process maps or loads at once.
    "core.packedGitWindowSize=32m",
    "core.packedGitLimit=256m",
    "core.bigFileThreshold=32m",
    "merge.directoryRenames=false",
)


class GitError(WorkspaceError):
    def __init__(self, command: str, stderr: str) -> None:
        super().__init__(f"git {command} failed: {stderr}")
        self.stderr = stderr


@dataclass(frozen=True)
class Git:
    folder: Path

    async def run(
        self,
        *args: str,
        stdin: bytes = b"",
        ok: Collection[int] = (0,),
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> bytes:
        async with self.stream(*args, stdin=stdin, ok=ok, env=env, pass_fds=pass_fds) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def run_limited(self, *args: str, limit: int, stdin: bytes = b"") -> tuple[bytes, bool]:
        """The first `limit` bytes of the output, and whether there was more."""
        output = bytearray()
        async with self.stream(*args, stdin=stdin) as chunks:
            async for chunk in chunks:
                output += chunk
                if len(output) > limit:
                    return bytes(output[:limit]), True
        return bytes(output), False

    @asynccontextmanager
    async def stream(
        self,
        *args: str,
        stdin: bytes = b"",
        ok: Collection[int] = (0,),
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Yields the output in chunks. Leaving early stops git; reading to the end checks it."""
        process = await asyncio.create_subprocess_exec(
            "git",
            f"--git-dir={self.folder}",
            *(word for setting in _SETTINGS for word in ("-c", setting)),
            *args,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={**_installation(), **_ENVIRONMENT, **(env or {})},
            cwd="/",
            pass_fds=pass_fds,
            start_new_session=True,
        )
        assert process.stdin and process.stdout and process.stderr
        stdout = process.stdout
        stderr = asyncio.create_task(_tail(process.stderr))
        process.stdin.write(stdin)
        process.stdin.close()

        async def chunks() -> AsyncIterator[bytes]:
            while chunk := await stdout.read(CHUNK_BYTES):
                yield chunk
                await asyncio.sleep(0)  # While data is ready, `read` never yields to the loop.
            if await process.wait() not in ok:
                raise GitError(args[0], await asyncio.shield(stderr))

        try:
            yield chunks()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            await _tail(stdout)
            await stderr
            await process.wait()


def _installation() -> dict[str, str]:
    """Where git's own files are. A buildpack installs it outside the usual places."""
    names = ("PATH", "GIT_EXEC_PATH", "LD_LIBRARY_PATH")
    return {"PATH": os.defpath} | {name: os.environ[name] for name in names if name in os.environ}


async def records(chunks: AsyncIterator[bytes], end: bytes = b"\0") -> AsyncIterator[bytes]:
    """Splits a stream at `end`. A very long record loses its middle, to bound the memory used."""
    partial = b""
    async for chunk in chunks:
        *whole, partial = (partial[:MAX_RECORD_BYTES] + chunk).split(end)
        for record in whole:
            yield record


async def _tail(stream: asyncio.StreamReader) -> str:
    tail = b""
    while chunk := await stream.read(CHUNK_BYTES):
        tail = (tail + chunk)[-STDERR_BYTES:]
    return tail.decode(errors="replace").strip()
