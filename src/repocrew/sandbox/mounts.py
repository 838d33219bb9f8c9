"""How folders are mounted in a sandbox: writable, with changes discarded, or read-only."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from repocrew.sandbox.folders import Folder
from repocrew.sandbox.layout import HOME, WORK, Argument, HostPath

Mounts = Mapping[str, Folder | Path]

_ORIGINAL = "/run/repocrew/original"
COPY_FIRST = (
    "/bin/sh",
    "-c",
    f'/bin/cp -a {_ORIGINAL}{WORK}/. {WORK} && /bin/cp -a {_ORIGINAL}{HOME}/. {HOME} && exec "$@"',
    "sh",
)


def _parts(folder: Folder) -> list[tuple[HostPath, str]]:
    return [(HostPath(folder.work), WORK), (HostPath(folder.home), HOME)]


def persistent(folder: Folder) -> list[Argument]:
    return [word for source, place in _parts(folder) for word in ("--bind", source, place)]


def overlaid(folder: Folder) -> list[Argument]:
    arguments: list[Argument] = []
    for source, place in _parts(folder):
        arguments += ["--overlay-src", source, "--tmp-overlay", place]
    return arguments


def empty(size: int) -> list[Argument]:
    return [word for place in (WORK, HOME) for word in ("--size", str(size), "--tmpfs", place)]


def copied(folder: Folder, size: int) -> list[Argument]:
    """Discards changes on hosts without overlays. The command needs `COPY_FIRST` as its prefix."""
    arguments = empty(size)
    for source, place in _parts(folder):
        arguments += ["--ro-bind", source, _ORIGINAL + place]
    return arguments


def extra(mounts: Mounts, *, writable: bool = False) -> list[Argument]:
    arguments: list[Argument] = []
    for place, source in mounts.items():
        if {WORK, HOME} & set(map(str, PurePosixPath(place).parents)):
            raise ValueError(f"{place} lies where a command could have planted a link")
        path = source.work if isinstance(source, Folder) else source.absolute()
        arguments += ["--bind" if writable else "--ro-bind", HostPath(path), place]
    return arguments
