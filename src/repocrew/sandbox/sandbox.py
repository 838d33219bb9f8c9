"""The entry point: finds out whether sandboxes work here, and runs programs in them."""

import asyncio
import os
import shutil
import signal
import sys
import uuid
from collections.abc import AsyncIterable, AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from cachetools import LRUCache

from repocrew.sandbox import mounts
from repocrew.sandbox.bwrap import Bubblewrap
from repocrew.sandbox.egress import Egress
from repocrew.sandbox.folders import Folder, stale_folders
from repocrew.sandbox.layout import HOME, WORK, Argument, FilesystemLayout, host_layout
from repocrew.sandbox.limits import MIB, Limits, exceeded, size
from repocrew.sandbox.process import CHUNK, Process, ProcessResult, SandboxUnavailable
from repocrew.sandbox.snapshots import MAX_BYTES, Snapshots
from repocrew.sandbox.spawn import SpawnPlan, Streams, spawn
from repocrew.sandbox.usage import DiskMeter

# The proxy and its libraries are slow to import, so they load with the first use of the network.
if TYPE_CHECKING:
    from repocrew.sandbox.authority import CertificateAuthority
    from repocrew.sandbox.proxy import Proxy

KEPT_OUTPUT = 32 * 1024


class SandboxOptions(TypedDict, total=False):
    folder: Folder | None
    """Gives /work and the home. Without one, both start empty and are discarded."""
    discard: bool
    """The program may change the folder, but nobody else sees that."""
    mounts: mounts.Mounts
    """Read-only mounts by their path inside. Each is a folder's work tree or a path of the host."""
    writable: Mapping[str, Folder]
    """Like `mounts`, for our own programs only: what they write there is not measured."""
    env: Mapping[str, str]
    timeout: float | None
    """Seconds; `Limits.seconds` when not given."""
    egress: Egress | None
    """Without one there is no network."""


@dataclass(frozen=True)
class _Host:
    bubblewrap: Bubblewrap
    layout: FilesystemLayout
    overlays: bool


class Sandbox:
    def __init__(
        self,
        root: Path,
        read_only: Sequence[Path] = (),
        limits: Limits | None = None,
        *,
        hidden: Sequence[Path] = (),
        overlays: bool = True,
        snapshot_bytes: int = MAX_BYTES,
    ) -> None:
        """Keeps folders in `root`, and mounts the `read_only` toolchains in every sandbox.

        `hidden` names the server's own files, in case they lie inside something that is mounted.
        Changes are discarded through `overlays` where the host has them, else by copying.
        """
        self.limits = limits or Limits()
        self.unavailable: str | None = "the sandbox has not been probed"
        self._root = root.resolve()
        self.snapshots = Snapshots(self._root, snapshot_bytes)
        self._toolchains = [path.absolute() for path in read_only]
        self._hidden = [*hidden, self._root, Path.cwd(), Path.cwd() / ".env"]
        self._overlay_choices = (True, False) if overlays else (False,)
        self._host: _Host | None = None
        self._probed = False
        self._probing = asyncio.Lock()
        self._authority: CertificateAuthority | None = None
        self._meters: LRUCache[Folder, DiskMeter] = LRUCache(1024)
        self._in_use: list[Folder] = []

    async def probe(self) -> None:
        """Starts a real sandbox, once, and sets `unavailable`."""
        async with self._probing:
            if self._probed:
                return
            try:
                self._host, self.unavailable = await self._working_host(), None
            except (SandboxUnavailable, OSError) as error:
                self.unavailable = str(error)
            self._probed = True

    @property
    def programs(self) -> Sequence[str]:
        """The well-known development tools that a command finds on its PATH."""
        return self._host.layout.programs if self._host else ()

    def folder(self, name: str) -> Folder:
        return Folder.named(self._root, name)

    def folder_names(self) -> list[str]:
        return [path.name for path in self._root.glob("*")]

    async def sweep(self, idle_seconds: float) -> None:
        """Removes the folders that have been unused for `idle_seconds`."""
        for folder in await asyncio.to_thread(stale_folders, self._root, idle_seconds):
            if folder not in self._in_use:
                await folder.remove()

    async def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | AsyncIterable[bytes] = b"",
        max_output: int = KEPT_OUTPUT,
        max_stdout: int | None = None,
        **options: Unpack[SandboxOptions],
    ) -> ProcessResult:
        """Runs a program to its end. Cancelling kills everything inside.

        With `max_stdout`, stdout is returned separately as bytes, and more stops the program.
        """
        streams = Streams(max_output, None if max_stdout is None else CHUNK)
        async with self._start(argv, streams, options) as process:
            feeding = asyncio.create_task(_feed(process, stdin))
            try:
                stdout = b"" if max_stdout is None else await _read_stdout(process, max_stdout)
                outcome = await process.wait()
            finally:
                feeding.cancel()
                await asyncio.wait([feeding])
        if not feeding.cancelled():
            feeding.result()
        if max_stdout is not None and len(stdout) > max_stdout:
            outcome = replace(outcome, stopped=exceeded("output", size(max_stdout)))
        return replace(outcome, stdout=stdout[:max_stdout])

    def start(
        self, argv: Sequence[str], *, max_line: int = 16 * MIB, **options: Unpack[SandboxOptions]
    ) -> AbstractAsyncContextManager[Process]:
        """Starts a long-lived program. Leaving the block kills everything inside.

        `process.stdout.readline()` raises ValueError for a line longer than `max_line`.
        """
        return self._start(argv, Streams(KEPT_OUTPUT, max_line, exclusive=True), options)

    @asynccontextmanager
    async def _start(
        self, argv: Sequence[str], streams: Streams, options: SandboxOptions
    ) -> AsyncIterator[Process]:
        await self.probe()
        if not self._host:
            raise SandboxUnavailable(self.unavailable)
        async with self._start_on(self._host, argv, streams, options) as process:
            yield process

    @asynccontextmanager
    async def _start_on(
        self, host: _Host, argv: Sequence[str], streams: Streams, options: SandboxOptions
    ) -> AsyncIterator[Process]:
        extra = {**options.get("mounts", {}), **options.get("writable", {})}
        used = [options.get("folder"), *extra.values()]
        folders = [folder for folder in used if isinstance(folder, Folder)]
        self._in_use += folders
        try:
            for folder in folders:
                await self._prepare(folder)
            plan = await self._plan(host, argv, streams, options)
            async with spawn(host.bubblewrap, host.layout, plan) as process:
                yield process
        finally:
            for folder in folders:
                self._in_use.remove(folder)
                folder.touch()

    async def _prepare(self, folder: Folder) -> None:
        try:
            await asyncio.to_thread(folder.prepare)
        except OSError as error:
            raise SandboxUnavailable(f"a work folder could not be made: {error}") from error

    async def _plan(
        self, host: _Host, argv: Sequence[str], streams: Streams, options: SandboxOptions
    ) -> SpawnPlan:
        folder, timeout = options.get("folder"), options.get("timeout")
        limits = self.limits if timeout is None else replace(self.limits, seconds=timeout)
        disk = None
        arguments: list[Argument]
        if not folder:
            arguments, in_memory = mounts.empty(limits.memory_bytes), [WORK, HOME]
        elif not options.get("discard"):
            arguments, in_memory, disk = mounts.persistent(folder), [], self._meter(host, folder)
        elif host.overlays:
            # Both overlays write to one file system.
            arguments, in_memory = mounts.overlaid(folder), [HOME]
        else:
            arguments, in_memory = mounts.copied(folder, limits.memory_bytes), [WORK, HOME]
            argv = [*mounts.COPY_FIRST, *argv]
        extra = options.get("mounts", {})
        arguments += mounts.extra(extra)
        arguments += mounts.extra(options.get("writable", {}), writable=True)
        in_memory = [place for place in in_memory if place not in extra]
        proxy = await self._proxy(egress) if (egress := options.get("egress")) else None
        env = options.get("env", {})
        return SpawnPlan(argv, env, arguments, in_memory, limits, streams, disk, proxy)

    def _meter(self, host: _Host, folder: Folder) -> DiskMeter:
        if folder not in self._meters:
            du_prefix = host.bubblewrap.read_all_prefix()
            self._meters[folder] = DiskMeter(folder, self.limits.disk_bytes, du_prefix)
        self._meters[folder].resume()
        return self._meters[folder]

    async def _proxy(self, egress: Egress) -> "Proxy":
        self._authority = self._authority or await asyncio.to_thread(_new_authority)
        from repocrew.sandbox.proxy import Proxy

        return Proxy(egress, self._authority)

    async def _working_host(self) -> _Host:
        """Tries each way to start bubblewrap, with overlays and then without."""
        candidates = _bubblewrap_candidates()
        layout = await asyncio.to_thread(host_layout, self._toolchains, self._hidden)
        folder = self.folder(f"probe-{uuid.uuid4().hex}")
        try:
            for bubblewrap in candidates:
                for overlays in self._overlay_choices:
                    host = _Host(bubblewrap, layout, overlays)
                    error_text = await self._trial_error(host, folder)
                    if error_text is None:
                        return host
                if not _about_namespaces(str(error_text)):
                    break
        finally:
            await folder.remove()
        raise SandboxUnavailable(_explanation(str(error_text)))

    async def _trial_error(self, host: _Host, folder: Folder) -> str | None:
        options = SandboxOptions(folder=folder, discard=True, timeout=60)
        try:
            async with self._start_on(host, ["true"], Streams(KEPT_OUTPUT), options) as process:
                outcome = await process.wait()
        except SandboxUnavailable as error:
            return str(error)
        return None if outcome.ok else outcome.stopped or outcome.output.strip()


def _bubblewrap_candidates() -> list[Bubblewrap]:
    if sys.platform != "linux":
        raise SandboxUnavailable("the sandbox needs Linux")
    if not (program := shutil.which("bwrap")):
        raise SandboxUnavailable("bubblewrap (bwrap) is not installed")
    if not (hasattr(os, "memfd_create") and hasattr(signal, "pidfd_send_signal")):
        raise SandboxUnavailable(
            "this Python was built without memfd_create or pidfd_send_signal, as conda's is; "
            "use your distribution's"
        )
    if os.geteuid() != 0:
        return [Bubblewrap(program)]
    if not (setpriv := shutil.which("setpriv")):
        raise SandboxUnavailable("a server that runs as root needs setpriv, from util-linux")
    # Root in a container may lack the right to mount, and still have user namespaces.
    return [Bubblewrap(program, setpriv, staged=True), Bubblewrap(program, setpriv)]


def _about_namespaces(error_text: str) -> bool:
    return any(sign in error_text for sign in ("namespace", "uid map", "RTM_NEWADDR"))


def _explanation(error_text: str) -> str:
    if "Unknown option" in error_text:
        return f"bubblewrap 0.8 or newer is needed ({error_text})"
    if _about_namespaces(error_text):
        return f"this host does not allow unprivileged user namespaces ({error_text})"
    return f"bubblewrap could not start a sandbox ({error_text})"


def _new_authority() -> "CertificateAuthority":
    from repocrew.sandbox.authority import CertificateAuthority

    return CertificateAuthority()


async def _feed(process: Process, stdin: bytes | AsyncIterable[bytes]) -> None:
    complete = False
    try:
        if isinstance(stdin, bytes):
            process.stdin.write(stdin)
        else:
            async for chunk in stdin:
                if process.stdin.is_closing():
                    break
                process.stdin.write(chunk)
                with suppress(ConnectionError):
                    await process.stdin.drain()
        complete = True
    finally:
        # Closing stdin after a failed stream would make partial input look complete.
        if complete:
            process.stdin.close()
        else:
            process.kill()


async def _read_stdout(process: Process, limit: int) -> bytes:
    data = bytearray()
    while chunk := await process.stdout.read(CHUNK):
        data += chunk
        if len(data) > limit:
            process.kill()
            break
    return bytes(data)
