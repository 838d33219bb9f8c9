"""Work folders on the host. Their content is hostile: nothing here opens a file in one.

Measuring, copying and removing are left to coreutils, which follow no links and handle any depth.
"""

import asyncio
import hashlib
import os
import re
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from repocrew.sandbox.bwrap import UNPRIVILEGED

_REMOVED = ".removed-"


@dataclass(frozen=True)
class Folder:
    """A work tree and a home that last from one run to the next. The first run creates it."""

    path: Path

    @classmethod
    def named(cls, root: Path, name: str) -> "Folder":
        plain = re.fullmatch(r"\w[\w.-]{0,127}", name, re.ASCII)
        return cls(root / (name if plain else "=" + hashlib.sha256(name.encode()).hexdigest()))

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def home(self) -> Path:
        return self.path / "home"

    def write_stamp(self, text: str) -> None:
        """Stores a short text, such as how far set-up got, where no command can change it."""
        with suppress(FileNotFoundError):
            (self.path / "mark").write_text(text, "utf-8")

    def read_stamp(self) -> str | None:
        try:
            return (self.path / "mark").read_text("utf-8")
        except FileNotFoundError:
            return None

    def prepare(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        is_root = os.geteuid() == 0
        if is_root:
            # The group lets the sandbox's user in, and nobody else.
            os.chown(self.path, 0, UNPRIVILEGED)
        self.path.chmod(0o710 if is_root else 0o700)
        for part in (self.work, self.home):
            part.mkdir(exist_ok=True)
            part.chmod(0o755)
            if is_root:
                os.chown(part, UNPRIVILEGED, UNPRIVILEGED)
        self.touch()

    def touch(self) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.path)

    async def publish(self, draft: "Folder") -> None:
        """Puts a stamped draft in this folder's place, unless another draft got there first."""
        # If a sweep removed this folder while it was in use, it exists again, empty and unstamped.
        if not self.read_stamp():
            await self.remove()
        with suppress(OSError):
            draft.path.rename(self.path)

    async def remove(self) -> None:
        # It is renamed first, so that a half-removed folder is never mistaken for a whole one.
        trash = self.path.with_name(_REMOVED + uuid.uuid4().hex)
        try:
            self.path.rename(trash)
        except FileNotFoundError:
            return
        await _host_tool("rm", "-rf", trash)
        if trash.exists():
            await _host_tool("chmod", "-R", "u+rwX", trash)
            await _host_tool("rm", "-rf", trash)

    async def copy_to(self, target: "Folder") -> bool:
        """Creates `target`, keeping links, owners and times. False if anything was not copied."""
        status, _ = await _host_tool("cp", "-aT", "--reflink=auto", self.path, target.path)
        return status == 0

    async def bytes_used(self, prefix: Sequence[str] = ()) -> int:
        _, report = await _host_tool(*prefix, "du", "-sk", self.path)
        return int(report.split()[0]) * 1024 if report else 0


def stale_folders(root: Path, idle_seconds: float) -> list[Folder]:
    stale = []
    for path in root.glob("*"):
        with suppress(FileNotFoundError):
            if path.name.startswith(_REMOVED) or time.time() - path.stat().st_mtime > idle_seconds:
                stale.append(Folder(path))
    return stale


async def _host_tool(*argv: str | Path) -> tuple[int, bytes]:
    """Runs a program, and gives its exit status and output."""
    tool = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
    try:
        output, _ = await tool.communicate()
        return await tool.wait(), output
    finally:
        if tool.returncode is None:
            tool.kill()
            await tool.communicate()
