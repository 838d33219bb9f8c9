"""Starts one sandbox, and takes it down again whatever happens."""

import asyncio
import marshal
import os
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from repocrew.sandbox.bwrap import Bubblewrap
from repocrew.sandbox.layout import LAUNCHER, Argument, FilesystemLayout
from repocrew.sandbox.limits import MIB, Limits
from repocrew.sandbox.output import pipe_in, pipe_out
from repocrew.sandbox.process import (
    CHUNK,
    Process,
    SandboxHandles,
    SandboxUnavailable,
    kill_process_group,
)
from repocrew.sandbox.usage import DiskMeter, UsageMeter

if TYPE_CHECKING:
    from repocrew.sandbox.proxy import Proxy

_START_SECONDS = 60


@dataclass(frozen=True)
class Streams:
    keep: int
    """How many bytes of the printed output are kept."""
    stdout_buffer: int | None = None
    """Set if stdout is a stream of its own, and not part of the printed output."""
    exclusive: bool = False
    """The program is the first process, so that no other holds its stdin and stdout."""


@dataclass(frozen=True)
class SpawnPlan:
    argv: Sequence[str]
    env: Mapping[str, str]
    mounts: Sequence[Argument]
    in_memory: Sequence[str]
    """Mount points whose content counts as memory."""
    limits: Limits
    streams: Streams
    disk: DiskMeter | None
    proxy: "Proxy | None"


@asynccontextmanager
async def spawn(
    bubblewrap: Bubblewrap, layout: FilesystemLayout, plan: SpawnPlan
) -> AsyncIterator[Process]:
    async with AsyncExitStack() as stack:
        # Our ends of the pipes stay open. The sandbox's are closed here once it has inherited them.
        ours = stack.enter_context(ExitStack())
        with ExitStack() as theirs:
            stdin, their_stdin = await pipe_in(ours, theirs)
            printed, their_stderr = await pipe_out(CHUNK, ours, theirs)
            stdout, their_stdout = printed, their_stderr
            if plan.streams.stdout_buffer is not None:
                stdout, their_stdout = await pipe_out(plan.streams.stdout_buffer, ours, theirs)
            channel, their_channel = socket.socketpair()
            ours.enter_context(channel)
            theirs.enter_context(their_channel)
            config = _launcher_config(plan, layout, their_channel.fileno())
            launch: list[str | bytes] = [layout.python, "-I", "-S", LAUNCHER, config]
            command = bubblewrap.command(_arguments(plan, layout), launch, theirs)
            try:
                bwrap = await asyncio.create_subprocess_exec(
                    *command.argv,
                    stdin=their_stdin,
                    stdout=their_stdout,
                    stderr=their_stderr,
                    pass_fds=[*command.descriptors, their_channel.fileno()],
                    env={},
                    cwd="/",
                    start_new_session=True,
                )
            except OSError as error:
                raise SandboxUnavailable(f"bubblewrap could not be run: {error}") from error
            stack.push_async_callback(kill_process_group, bwrap)

        descriptors = await _receive_descriptors(channel, printed, ours)
        if plan.proxy:
            await stack.enter_async_context(plan.proxy.serving(descriptors.pop()))
        init, proc, tmp, *in_memory = descriptors
        sandbox = SandboxHandles(
            bwrap, init, UsageMeter(proc, tmp, in_memory), plan.disk, plan.limits
        )
        refusals = plan.proxy.refusals if plan.proxy else ()
        process = Process(sandbox, stdin, stdout, printed, plan.streams.keep, refusals)
        try:
            yield process
        finally:
            process.kill()
            await _wait_uncancelled(process)


async def _wait_uncancelled(process: Process) -> None:
    """Waits for the end, since the descriptors that are being watched must stay open until then."""
    cancelled: asyncio.CancelledError | None = None
    while not process.ended:
        try:
            await process.wait()
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled


def _arguments(plan: SpawnPlan, layout: FilesystemLayout) -> list[Argument]:
    return [
        *(["--as-pid-1"] if plan.streams.exclusive else []),
        *("--size", str(plan.limits.tmp_bytes), "--tmpfs", "/tmp"),
        *("--size", str(plan.limits.memory_bytes), "--tmpfs", "/dev/shm"),
        *layout.arguments,
        *plan.mounts,
        *(plan.proxy.arguments if plan.proxy else []),
    ]


def _launcher_config(plan: SpawnPlan, layout: FilesystemLayout, channel: int) -> bytes:
    import resource  # Missing on Windows, where the rest of the package must still import.

    limits, proxy = plan.limits, plan.proxy
    config = {
        "argv": [str(word) for word in plan.argv],
        "env": {**layout.environment, **(proxy.environment if proxy else {}), **plan.env},
        "channel": channel,
        "watched": ["/proc/1", "/proc", "/tmp", "/dev/shm", *plan.in_memory],
        "proxy_port": proxy.port if proxy else None,
        # The kernel's limits stop a program between two of our measurements. They are higher than
        # ours, so that ours, which can give a reason, are usually met first.
        "limits": {
            resource.RLIMIT_NPROC: limits.processes + max(32, limits.processes // 4),
            resource.RLIMIT_DATA: 2 * limits.memory_bytes + 1024 * MIB,
            resource.RLIMIT_FSIZE: max(limits.disk_bytes, limits.tmp_bytes) + MIB,
            resource.RLIMIT_CORE: 0,
        },
    }
    return marshal.dumps(config)


async def _receive_descriptors(
    channel: socket.socket, printed: asyncio.StreamReader, cleanup: ExitStack
) -> list[int]:
    """The descriptors that the launcher sends just before it becomes the command."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        async with asyncio.timeout(_START_SECONDS):
            await readable.wait()
            _, descriptors, _, _ = socket.recv_fds(channel, 16, 16)
            loop.remove_reader(channel)
            if not descriptors:
                error_text = (await printed.read()).decode(errors="replace").strip()
                raise SandboxUnavailable(error_text or "bubblewrap ended without a message")
    except TimeoutError:
        raise SandboxUnavailable(f"bubblewrap did not start in {_START_SECONDS} seconds") from None
    finally:
        loop.remove_reader(channel)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
        cleanup.callback(os.close, descriptor)
    return descriptors
