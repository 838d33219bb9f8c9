"""The files at a pull request's head, read in batches."""

import hashlib
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager

from repocrew.syntax.parsing import MAX_SOURCE_BYTES
from repocrew.text.offload import offloaded
from repocrew.workspace.display import is_binary
from repocrew.workspace.edits import FOLDER, SUBMODULE
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.objects import Objects
from repocrew.workspace.patches import ChangedFile, patched
from repocrew.workspace.paths import clean_file
from repocrew.workspace.pull_diff import PullDiff
from repocrew.workspace.tree import Entry, Tree, contents

MAX_BATCH_BYTES = 16 << 20
# Keeps git's command line within the system's limit.
PATHS_PER_CALL = 500


class PullHead:
    """A pull request is often cut from a commit that the store already holds. Its head is then
    that commit plus the patches, which saves a fetch. The blobs' SHAs prove the result.
    """

    def __init__(self, objects: Objects, head: str, diff: PullDiff) -> None:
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
        """Those of these unchanged paths that are files or folders."""
        return set(await self._entries(paths))

    async def sources(self, paths: Collection[str]) -> dict[str, str]:
        """The text of each file that has one, and is not too large."""
        if missing := [path for path in paths if path not in self._sources]:
            blobs = await self._blobs(missing) if self._commit != self._head else None
            if blobs is None:
                self._commit = self._head
                blobs = await self._read(missing)
            self._sources |= {path: _text(blobs.get(path)) for path in missing}
        return {path: text for path in paths if (text := self._sources[path]) is not None}

    async def _blobs(self, paths: Collection[str]) -> dict[str, bytes] | None:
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
        entries, room, shas = await self._entries(paths), MAX_BATCH_BYTES, {}
        for entry in filter(None, map(entries.get, paths)):
            if entry.mode not in (FOLDER, SUBMODULE) and entry.size <= min(room, MAX_SOURCE_BYTES):
                shas[entry.path], room = entry.sha, room - entry.size
        async with self.tree() as tree:
            blobs = await contents(tree.git, list(shas.values())) if shas else {}
        return {path: blobs[sha] for path, sha in shas.items()}

    async def _entries(self, paths: Collection[str]) -> dict[str, Entry]:
        valid, found = list(filter(_is_plain_path, paths)), []
        for start in range(0, len(valid), PATHS_PER_CALL):
            async with self.tree() as tree:
                found += await tree.entries(*valid[start : start + PATHS_PER_CALL])
        return {entry.path: entry for entry in found}


def _is_plain_path(path: str) -> bool:
    try:
        return clean_file(path) == path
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
