"""Measures a whole sandbox from outside. The kernel's own limits apply to single processes only."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from repocrew.sandbox.folders import Folder
from repocrew.sandbox.limits import MIB, Limits, exceeded, size

_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)
_INODE_BYTES = 1024
_HOST_RESERVE = 256 * MIB
_HOST_RESERVE_INODES = 10_000


@dataclass(frozen=True)
class UsageMeter:
    """Measures through descriptors of the sandbox's /proc, /tmp and other in-memory folders."""

    proc: int
    tmp: int
    in_memory: Sequence[int]

    def pids(self) -> list[str]:
        # Listing moves a descriptor's position, so each listing opens its own.
        proc = os.open(".", os.O_RDONLY, dir_fd=self.proc)
        try:
            return [name for name in os.listdir(proc) if name.isdigit()]  # noqa: PTH208
        finally:
            os.close(proc)

    def exceeded_limit(self, limits: Limits) -> str | None:
        statuses = {pid: self._read(f"{pid}/status") for pid in self.pids()}
        if sum(_total(_THREADS, status) for status in statuses.values()) > limits.processes:
            return exceeded("process", f"{limits.processes} processes and threads")
        if _used_bytes(self.tmp) >= limits.tmp_bytes:
            return exceeded("disk", f"{size(limits.tmp_bytes)} in /tmp")
        allowed_kib = (limits.memory_bytes - sum(map(_used_bytes, self.in_memory))) // 1024
        resident = {pid: _total(_RESIDENT, status) for pid, status in statuses.items()}
        if sum(resident.values()) <= allowed_kib:
            return None
        # Forked processes share pages. Counting those once is slow, so it only confirms an excess.
        shares = (self._proportional_kib(pid) for pid in resident)
        if sum(shares) > allowed_kib:
            return exceeded("memory", size(limits.memory_bytes))
        return None

    def _proportional_kib(self, pid: str) -> int:
        share = _total(_PROPORTIONAL, self._read(f"{pid}/smaps_rollup"))
        return share or _total(_RESIDENT, self._read(f"{pid}/status"))

    def _read(self, name: str) -> bytes:
        try:
            with os.fdopen(os.open(name, os.O_RDONLY, dir_fd=self.proc), "rb") as file:
                return file.read()
        except (FileNotFoundError, ProcessLookupError, PermissionError):
            return b""


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))


def _used_bytes(descriptor: int) -> int:
    space = os.fstatvfs(descriptor)
    files = space.f_files - space.f_ffree
    return (space.f_blocks - space.f_bfree) * space.f_frsize + files * _INODE_BYTES


class DiskMeter:
    """Walking a folder is slow, so between walks all growth of its file system is charged to it."""

    def __init__(self, folder: Folder, limit: int, du_prefix: Sequence[str]) -> None:
        self.folder = folder
        self._limit = limit
        self._du_prefix = du_prefix
        self._estimate = 0
        self._pause = 2.0
        self.resume()

    def resume(self) -> None:
        self._space = os.statvfs(self.folder.path.parent)
        self._next_walk = time.monotonic() + self._pause

    async def exceeded_limit(self, *, walk: bool = False) -> str | None:
        before, now = self._space, os.statvfs(self.folder.path.parent)
        self._space = now
        grown = max(0, before.f_bfree - now.f_bfree) * now.f_frsize
        self._estimate += grown
        out_of_space = grown and now.f_bavail * now.f_frsize < _HOST_RESERVE
        out_of_inodes = now.f_favail < min(before.f_favail, _HOST_RESERVE_INODES)
        if out_of_space or out_of_inodes:
            return "the server's disk is nearly full"
        started = time.monotonic()
        if walk or self._estimate > self._limit or started > self._next_walk:
            self._estimate = await self.folder.bytes_used(self._du_prefix)
            self._pause = max(2.0, 20 * (time.monotonic() - started))
            self._next_walk = time.monotonic() + self._pause
        return exceeded("disk", size(self._limit)) if self._estimate > self._limit else None
