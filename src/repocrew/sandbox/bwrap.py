"""Turns a layout into a bubblewrap command line."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from repocrew.sandbox.layout import UID, WORK, Argument, HostPath

# The kernel lets root ignore the cap on processes, so a root server runs sandboxes as this user
# id, which distributions leave unassigned.
UNPRIVILEGED = 65533

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent"),
    *("--cap-drop", "ALL", "--uid", UID, "--gid", UID, "--hostname", "sandbox"),
    *("--proc", "/proc", "--dev", "/dev"),
)
_READ_ONLY_ROOT = ("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK)


@dataclass(frozen=True)
class BwrapCommand:
    argv: list[str]
    descriptors: list[int]


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    setpriv: str | None = None
    """The path of `setpriv`, if the server runs as root."""
    staged: bool = False
    """Whether an outer bwrap, still root, first mounts the host's paths where the user can read."""

    def command(
        self, arguments: Sequence[Argument], argv: Sequence[str | bytes], cleanup: ExitStack
    ) -> BwrapCommand:
        descriptors: list[int] = []
        staging: list[str] = []

        def to_word(argument: Argument) -> str:
            if isinstance(argument, bytes):
                descriptors.append(_memory_file(argument, cleanup))
                return str(descriptors[-1])
            if isinstance(argument, HostPath) and self.staged:
                staging.extend(["--bind", str(argument.path), f"/tmp/{len(staging)}"])
                return staging[-1]
            return str(argument.path) if isinstance(argument, HostPath) else argument

        # A command line can be read from inside; arguments sent through a descriptor cannot.
        words = [os.fsencode(to_word(word)) for word in (*_ISOLATION, *arguments, *_READ_ONLY_ROOT)]
        inner = [self.program, "--args", to_word(b"\0".join(words) + b"\0"), *map(to_word, argv)]
        return BwrapCommand([*self._drop_root(staging), *inner], descriptors)

    def _drop_root(self, staging: Sequence[str]) -> list[str]:
        if not self.setpriv:
            return []
        user = str(UNPRIVILEGED)
        switch = [self.setpriv, "--reuid", user, "--regid", user, "--clear-groups"]
        if not self.staged:
            return switch
        return [
            *(self.program, "--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/"),
            *("--tmpfs", "/tmp", *staging, "--chdir", "/"),
            *("--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", *switch),
        ]

    def read_all_prefix(self) -> list[str]:
        """A prefix that lets a host program look into folders that a command made unreadable."""
        if self.setpriv:
            return []
        return [
            *(self.program, "--unshare-user", "--die-with-parent", "--uid", "0"),
            *("--cap-add", "CAP_DAC_READ_SEARCH", "--ro-bind", "/", "/", "--chdir", "/"),
        ]


def _memory_file(content: bytes, cleanup: ExitStack) -> int:
    descriptor = os.memfd_create("sandbox")
    cleanup.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor
