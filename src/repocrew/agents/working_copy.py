"""Reading a folder on disk as the server reads a commit."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from repocrew.agents.files import AgentFiles, TreeEntry, read_agents
from repocrew.agents.files.layout import rule_folder
from repocrew.agents.files.tree import FILE, FOLDER, LINK

_NEVER_TRACKED = (".git", ".venv", "node_modules")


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

    rule_paths = () if shared else _rule_paths(top)
    return read_agents(tree, _Blobs(top), shared=shared, rule_paths=rule_paths)


def _rule_paths(top: Path) -> Iterator[str]:
    """The rule files at any depth, outside other repositories and what `.gitignore` names."""
    ignored = _ignored(top)
    for parent, folders, names in os.walk(top):
        here = Path(parent).relative_to(top)
        if here.parts and ".git" in (*folders, *names):
            folders.clear()
            continue
        folders[:] = [
            name
            for name in folders
            if name not in _NEVER_TRACKED and not ignored(f"{here / name}/")
        ]
        yield from filter(rule_folder, (f"{here}/{name}" for name in names if here.parts))


def _ignored(top: Path) -> Callable[[str], bool]:
    if not (file := top / ".gitignore").is_file():
        return lambda _: False
    # Imported late, so that `repocrew check` starts quickly if there is no `.gitignore`.
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(file.read_text("utf-8-sig").splitlines()).match_file
    except ValueError:
        return lambda _: False


class _Blobs(dict[str, bytes]):
    """Each path's bytes as git would store them, read when first needed."""

    def __init__(self, top: Path) -> None:
        self._top = top

    def __missing__(self, name: str) -> bytes:
        path = self._top / name
        blob = os.fsencode(path.readlink().as_posix()) if path.is_symlink() else path.read_bytes()
        return self.setdefault(name, blob)


def _entry(item: os.DirEntry[str]) -> TreeEntry | None:
    """Returns None for a kind of file that git does not track, such as a pipe."""
    if item.is_symlink():
        return TreeEntry(LINK)
    if item.is_dir():
        return TreeEntry(FOLDER)
    return TreeEntry(FILE, item.stat().st_size) if item.is_file() else None
