"""The files at a pull request's head, read in batches."""

import hashlib
import re
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager

from repocrew.syntax.parsing import MAX_SOURCE_BYTES
from repocrew.text.offload import offloaded
from repocrew.workspace.display import is_binary
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.patches import ChangedFile, patched
from repocrew.workspace.paths import clean_file_path, parents
from repocrew.workspace.pull_diff import PullDiff
from repocrew.workspace.tree import Tree

MAX_BATCH_BYTES = 16 << 20
# Keeps git's command line within the system's limit.
PATHS_PER_CALL = 500

_OBJECT = re.compile(rb"[0-9a-f]{40} (\w+) (\d+)")


class PullHead:
    """Saves fetching the head where the store already holds the pull request's merge base.

    The head's files are then that commit's plus the patches, which their SHAs confirm.
    """

    def __init__(self, objects: ObjectStore, head: str, diff: PullDiff) -> None:
        self._objects = objects
        self._head = head
        self._diff = diff
        base = diff.merge_base
        self._commit = base if base and objects.has(base) and not objects.has(head) else head
        self._sources: dict[str, str | None] = {}

    @asynccontextmanager
    async def tree(self) -> AsyncIterator[Tree]:
        """A tree that equals the head's outside the changed files."""
        async with self._objects.holding(self._commit) as git:
            yield Tree(git, self._commit)

    async def existing(self, paths: Collection[str]) -> set[str]:
        """Which of these unchanged paths exist, as files or folders."""
        valid, found = list(filter(_is_plain_path, paths)), set[str]()
        for start in range(0, len(valid), PATHS_PER_CALL):
            async with self.tree() as tree:
                entries = await tree.entries(*valid[start : start + PATHS_PER_CALL])
            found.update(entry.path for entry in entries)
        # If a folder and a file in it are both asked for, git lists only the file.
        return {each for path in found for each in (path, *parents(path))}

    async def sources(self, paths: Collection[str]) -> dict[str, str]:
        """The text of each file that has one, and is not too large."""
        if missing := [path for path in paths if path not in self._sources]:
            blobs = await self._rebuild(missing) if self._commit != self._head else None
            if blobs is None:
                self._commit = self._head
                blobs = await self._read(missing)
            self._sources |= {path: _text(blobs.get(path)) for path in missing}
        return {path: text for path in paths if (text := self._sources[path]) is not None}

    async def _rebuild(self, paths: Collection[str]) -> dict[str, bytes] | None:
        """The files, rebuilt from the merge base. None if a patch is missing or inexact."""
        changed = {file.path: file for file in self._diff.files if file.path in paths}
        files = [file for file in changed.values() if file.status != "removed"]
        unchanged = [path for path in paths if path not in changed]
        old = await self._read([*unchanged, *(file.previous_path or file.path for file in files)])
        patches = (file.patch or "" for file in files)
        new = await offloaded(lambda: {file.path: _rebuilt(file, old) for file in files}, *patches)
        rebuilt = {path: blob for path, blob in new.items() if blob is not None}
        kept = {path: old[path] for path in unchanged if path in old}
        return kept | rebuilt if len(rebuilt) == len(files) else None

    async def _read(self, paths: Collection[str]) -> dict[str, bytes]:
        """Reads the files with one git process. Those past the limit of a batch are left out."""
        if not (paths := list(filter(_is_plain_path, paths))):
            return {}
        names = "".join(f"{self._commit}:{path}\n" for path in paths).encode()
        async with self.tree() as tree:
            output, _ = await tree.git.run_limited(
                "cat-file", "--batch", stdin=names, limit=MAX_BATCH_BYTES
            )
        blobs = zip(paths, _blobs_in(output), strict=False)
        return {path: blob for path, blob in blobs if blob is not None}


def _blobs_in(output: bytes) -> Iterator[bytes | None]:
    """None for a path that is missing, is no file, or is too large."""
    position = 0
    while (end := output.find(b"\n", position)) >= 0:
        header, position = _OBJECT.fullmatch(output, position, end), end + 1
        if not header:
            yield None
            continue
        size = int(header[2])
        is_complete = position + size < len(output)
        is_usable = header[1] == b"blob" and size <= MAX_SOURCE_BYTES and is_complete
        yield output[position : position + size] if is_usable else None
        position += size + 1


def _is_plain_path(path: str) -> bool:
    try:
        return clean_file_path(path) == path and "\n" not in path
    except WorkspaceError:
        return False


def _rebuilt(file: ChangedFile, old: Mapping[str, bytes]) -> bytes | None:
    before = old.get(file.previous_path or file.path, b"").decode(errors="replace")
    text = patched(file.patch or "", before).encode(errors="replace")
    # The SHA also tells whether the file ends with a line break.
    for blob in (text + b"\n", text, b""):
        if hashlib.sha1(b"blob %d\0%s" % (len(blob), blob)).hexdigest() == file.sha:
            return blob
    return None


def _text(blob: bytes | None) -> str | None:
    return None if blob is None or is_binary(blob) else blob.decode(errors="backslashreplace")
