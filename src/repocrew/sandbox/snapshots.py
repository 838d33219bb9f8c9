"""A cache of sandbox folders, bounded by size and age. Whoever uses an entry gets a copy of it."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from repocrew.sandbox.folders import Folder

MAX_BYTES = 10 << 30
# Dependencies that no lock file pins, and the host's toolchains, change over time.
MAX_AGE = timedelta(days=7)

_PREFIX = "snapshot-"


@dataclass(frozen=True)
class Snapshots:
    """An entry's stamp holds its size and when it was saved; its mtime is its last use."""

    root: Path
    max_bytes: int = MAX_BYTES

    async def save(self, key: str, folders: Sequence[Folder]) -> None:
        """Keeps a copy of the folders, in which nothing may be running. A failure is ignored."""
        size = sum([await folder.bytes_used() for folder in folders])
        if size > self.max_bytes:
            return
        await self._make_room(size)
        draft = Folder.named(self.root, f"draft-{uuid.uuid4().hex}")
        try:
            draft.path.mkdir(mode=0o700)
            if await _copy(folders, _parts(draft, len(folders))):
                draft.write_stamp(f"{size} {time.time()}")
                await self._entry(key).publish(draft)
        finally:
            await draft.remove()
        # Another session may have saved an entry meanwhile.
        await self._make_room(0)

    async def restore(self, key: str, folders: Sequence[Folder]) -> bool:
        """Creates the folders as they were saved. False if there is no usable entry."""
        entry = self._entry(key)
        if (stamp := entry.read_stamp()) is None:
            return False
        _, saved_at = stamp.split()
        is_fresh = time.time() - float(saved_at) < MAX_AGE.total_seconds()
        if is_fresh and self.max_bytes:
            entry.touch()
            # An entry that is evicted during the copy can give an incomplete one without an error.
            if await _copy(_parts(entry, len(folders)), folders) and entry.read_stamp() == stamp:
                for folder in folders:
                    folder.touch()
                return True
        for folder in (entry, *folders):
            await folder.remove()
        return False

    def _entry(self, key: str) -> Folder:
        return Folder.named(self.root, _PREFIX + key)

    async def _make_room(self, needed: int) -> None:
        """Evicts the least recently used entries."""
        entries = await asyncio.to_thread(self._by_last_use)
        total = needed + sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if total > self.max_bytes:
                await Folder(path).remove()
                total -= size

    def _by_last_use(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self.root.glob(f"{_PREFIX}*"):
            with suppress(FileNotFoundError):
                size = int((Folder(path).read_stamp() or "0").split()[0])
                entries.append((path.stat().st_mtime, size, path))
        return sorted(entries)


def _parts(entry: Folder, count: int) -> list[Folder]:
    return [Folder(entry.path / str(number)) for number in range(count)]


async def _copy(sources: Sequence[Folder], targets: Sequence[Folder]) -> bool:
    pairs = zip(sources, targets, strict=True)
    return all(await asyncio.gather(*(source.copy_to(target) for source, target in pairs)))
