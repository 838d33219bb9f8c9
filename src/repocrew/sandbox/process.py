"""One running sandbox: its streams, the watch on its limits, and its end."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from repocrew.sandbox.limits import Limits, exceeded, size
from repocrew.sandbox.output import HeadAndTail
from repocrew.sandbox.usage import DiskMeter, UsageMeter
from repocrew.text.plural import plural

CHUNK = 256 * 1024
_POLL_SECONDS = 0.1


class SandboxUnavailable(Exception):
    """The sandbox could not start. The message says why, for the operator."""


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int
    output: str
    """The start and end of what was printed. It is only stderr if stdout is read separately."""
    stopped: str | None = None
    """The limit that ended it, as a clause: "the time limit of 60 seconds was exceeded"."""
    stdout: bytes = b""
    refusals: tuple[str, ...] = ()
    """Why the proxy turned requests down. Few programs print that themselves."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.stopped


@dataclass(frozen=True)
class SandboxHandles:
    """What the server holds of a sandbox in order to measure and end it."""

    bwrap: asyncio.subprocess.Process
    init: int
    """A descriptor of the sandbox's first process. Killing it kills all the others."""
    usage: UsageMeter
    disk: DiskMeter | None
    limits: Limits


class Process:
    def __init__(
        self,
        handles: SandboxHandles,
        stdin: asyncio.StreamWriter,
        stdout: asyncio.StreamReader,
        output: asyncio.StreamReader,
        keep: int,
        refusals: Sequence[str],
    ) -> None:
        self.stdin = stdin
        self.stdout = stdout
        self._handles = handles
        self._output = HeadAndTail(keep)
        self._refusals = refusals
        self._stopped: str | None = None
        self._supervision = asyncio.create_task(self._supervise(output))

    @property
    def ended(self) -> bool:
        return self._supervision.done()

    async def wait(self) -> ProcessResult:
        """Returns once every process in the sandbox has ended."""
        return await asyncio.shield(self._supervision)

    def kill(self, reason: str | None = None) -> None:
        self._stopped = self._stopped or reason
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handles.init, signal.SIGKILL)

    async def _supervise(self, output: asyncio.StreamReader) -> ProcessResult:
        handles, limits = self._handles, self._handles.limits
        too_long = exceeded("time", plural(limits.seconds, "second"))
        timer = asyncio.get_running_loop().call_later(limits.seconds, self.kill, too_long)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._collect(output))
                ended = tasks.create_task(self._wait_for_exit(timer))
                tasks.create_task(self._watch_usage(ended))
                if handles.disk:
                    tasks.create_task(self._watch_disk(handles.disk, ended))
        finally:
            timer.cancel()
            self.kill()
        text = self._output.text()
        return ProcessResult(ended.result(), text, self._stopped, refusals=tuple(self._refusals))

    async def _wait_for_exit(self, timer: asyncio.TimerHandle) -> int:
        code = await self._handles.bwrap.wait()
        timer.cancel()
        self.kill()
        while set(self._handles.usage.pids()) - {"1"}:  # noqa: ASYNC110 (the kernel has no event)
            await asyncio.sleep(0.002)
        return code if code >= 0 else 128 - code

    async def _collect(self, output: asyncio.StreamReader) -> None:
        limit = self._handles.limits.output_bytes
        while chunk := await output.read(CHUNK):
            self._output.add(chunk)
            if self._output.total > limit:
                self.kill(exceeded("output", size(limit)))

    async def _watch_usage(self, ended: asyncio.Task[int]) -> None:
        while not ended.done():
            await asyncio.wait([ended], timeout=_POLL_SECONDS)
            if reason := await asyncio.to_thread(
                self._handles.usage.exceeded_limit, self._handles.limits
            ):
                return self.kill(reason)
        return None

    async def _watch_disk(self, disk: DiskMeter, ended: asyncio.Task[int]) -> None:
        while not ended.done():
            await asyncio.wait([ended], timeout=_POLL_SECONDS)
            file_too_large = ended.done() and ended.result() == 128 + signal.SIGXFSZ
            if reason := await disk.exceeded_limit(walk=file_too_large):
                self.kill(reason)
                await asyncio.wait([ended])
                # If the folder stayed, it would keep the space and make every later command fail.
                await disk.folder.remove()


async def kill_process_group(bwrap: asyncio.subprocess.Process) -> None:
    """Ends a sandbox that may still be starting, when all of it is one process group."""
    if bwrap.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(bwrap.pid, signal.SIGKILL)
    await bwrap.wait()
