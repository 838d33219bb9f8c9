"""Reading a folder on disk as the server reads a commit."""

import os
from functools import cache
from pathlib import Path

from repocrew.agents.files import AgentFiles, TreeEntry, read_agents
from repocrew.agents.files.tree import FILE, FOLDER, LINK


def load_agents(root: str | os.PathLike[str] = ".", *, shared: bool = False) -> AgentFiles:
    """The agents of a working copy, committed or not. A bad file is listed with its errors.

    With `shared`, those of its `shared-agents/` folder. Raises `OSError` if it cannot be read.
    """
    top = Path(root)

    @cache
    def tree(folder: str) -> dict[str, TreeEntry]:
        with os.scandir(top / folder) as items:
            found = {item.name: _entry(item) for item in items if item.name != ".git"}
        return {name: entry for name, entry in found.items() if entry}

    return read_agents(tree, _Blobs(top), shared=shared)


class _Blobs(dict[str, bytes]):
    """Each path's bytes as git would store them, read when first needed."""

    def __init__(self, top: Path) -> None:
        self._top = top

    def __missing__(self, name: str) -> bytes:
        path = self._top / name
        blob = os.fsencode(path.readlink().as_posix()) if path.is_symlink() else path.read_bytes()
        return self.setdefault(name, blob)


def _entry(item: os.DirEntry[str]) -> TreeEntry | None:
    """None for what git does not track, such as a pipe."""
    if item.is_symlink():
        return TreeEntry(LINK)
    if item.is_dir():
        return TreeEntry(FOLDER)
    return TreeEntry(FILE, item.stat().st_size) if item.is_file() else None
