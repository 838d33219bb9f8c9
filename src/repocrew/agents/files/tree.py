"""Finds files in a git tree, following only the symlinks that stay inside it."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from repocrew.agents.files.layout import MAX_FILE_BYTES

FOLDER, LINK, FILE = "040000", "120000", "100644"
_MAX_HOPS = 16
_MAX_LINKS = 2048


class TreeEntry(NamedTuple):
    """A path's git mode and size in bytes."""

    mode: str
    size: int = 0


# A tree returns a folder's entries by name. The root folder is "".
FileTree = Callable[[str], Mapping[str, TreeEntry]]


def index_tree(listing: Mapping[str, TreeEntry]) -> FileTree:
    """Build a tree from a recursive listing, which need not include the folders."""
    folders: defaultdict[str, dict[str, TreeEntry]] = defaultdict(dict)
    for path, entry in listing.items():
        folder, _, name = path.rpartition("/")
        is_new = folder not in folders
        folders[folder][name] = entry
        while is_new and folder:
            folder, _, name = folder.rpartition("/")
            is_new = folder not in folders
            folders[folder].setdefault(name, TreeEntry(FOLDER))
    return lambda folder: folders.get(folder, {})


class ResolvedPath(NamedTuple):
    """A path with its symlinks resolved. A broken symlink has a `problem` instead."""

    path: str
    real_path: str = ""
    entry: TreeEntry = TreeEntry(FILE)
    problem: str = ""

    @property
    def is_folder(self) -> bool:
        return self.entry.mode == FOLDER

    @property
    def refusal(self) -> str:
        """Return why the file cannot be read, or an empty string if it can."""
        if self.entry.size > MAX_FILE_BYTES:
            return f"The file has {self.entry.size:,} bytes; the limit is 256 KiB."
        return self.problem or ("" if self.entry.mode.startswith("100") else "This is not a file.")


class TreeWalker:
    """Walks a tree using the contents fetched so far, and records which others it needs."""

    def __init__(self, tree: FileTree, contents: Mapping[str, bytes]) -> None:
        self._tree = tree
        self._contents = contents
        self._links: set[str] = set()
        self.wanted: set[str] = set()

    def read(self, real_path: str) -> bytes | None:
        self.wanted.add(real_path)
        # Use indexing, not `get`, because a working copy loads each file on first access.
        with suppress(KeyError):
            return self._contents[real_path]
        return None

    def find(self, path: str) -> ResolvedPath | None:
        """Resolve a path. Return None if it is absent or a symlink in it is not yet fetched."""
        return self._follow(path, "", path)

    def walk(self, folder: str) -> Iterator[ResolvedPath]:
        """Yield the files and broken symlinks below a folder, entering each real folder once."""
        pending = deque([start] if (start := self.find(folder)) else [])
        entered: set[str] = set()
        while pending:
            found = pending.popleft()
            if not found.is_folder:
                yield found
            elif found.real_path not in entered:
                entered.add(found.real_path)
                names = sorted(self._tree(found.real_path))
                inside = (self._follow(f"{found.path}/{n}", found.real_path, n) for n in names)
                pending.extend(filter(None, inside))

    def _follow(self, path: str, folder: str, rest: str) -> ResolvedPath | None:
        entry, hops = TreeEntry(FOLDER), 0
        steps = deque(rest.split("/"))
        own_steps = len(steps)
        while steps:
            # A link's target is put in front of the steps that the path itself still has.
            in_link = len(steps) > own_steps
            own_steps -= not in_link
            step = steps.popleft()
            if step == ".." and not folder:
                return ResolvedPath(path, problem="The path leads out of the repository.")
            if step in ("", ".", ".."):
                folder = folder.rpartition("/")[0] if step == ".." else folder
                continue
            child = self._tree(folder).get(step) if entry.mode == FOLDER else None
            if child is None:
                return ResolvedPath(path, problem="The link leads nowhere.") if in_link else None
            place = f"{folder}/{step}" if folder else step
            if child.mode != LINK:
                folder, entry = place, child
                continue
            hops += 1
            target = self._target(place, child, hops)
            if not isinstance(target, list):
                return ResolvedPath(path, problem=target) if target else None
            steps.extendleft(reversed(target))
        return ResolvedPath(path, folder, entry)

    def _target(self, link: str, entry: TreeEntry, hops: int) -> list[str] | str | None:
        """Return the parts of a symlink's target, an error message, or None if not yet fetched."""
        if link not in self._links and len(self._links) >= _MAX_LINKS:
            return f"Only {_MAX_LINKS:,} links are followed."
        if hops > _MAX_HOPS or entry.size > 4096:
            return "The link leads in a circle, or too far."
        self._links.add(link)
        if (target := self.read(link)) is None:
            return None
        if target.startswith(b"/"):
            return "The path leads out of the repository."
        return target.decode(errors="replace").split("/")
