"""A commit plus pending edits: the files as a session sees them."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from repocrew.workspace import attributes, browsing, rewriting
from repocrew.workspace.display import escaped, lfs_size, numbered
from repocrew.workspace.edits import (
    DELETED,
    FILE,
    FOLDER,
    LINK,
    MAX_FILE_BYTES,
    MAX_PENDING_BYTES,
    MAX_PENDING_FILES,
    SUBMODULE,
    Edit,
    fingerprint,
)
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.paths import clean_file_path, clean_path
from repocrew.workspace.protection import ProtectedPaths
from repocrew.workspace.three_way import PendingMerge
from repocrew.workspace.tree import Entry, Tree
from repocrew.workspace.views import STAND_IN, FileViews

_STORED_WITH_LF = " It is stored with LF line endings, as .gitattributes asks."
_KINDS = {FOLDER: "a folder", LINK: "a symbolic link", SUBMODULE: "a submodule"}


@dataclass
class Workspace:
    """The caller saves `base`, `edits`, `merging` and `views` after each call."""

    objects: ObjectStore
    base: str | None
    """The commit under the edits. None in an empty repository."""
    edits: dict[str, Edit] = field(default_factory=dict)
    protected: Sequence[str] = ()
    merging: PendingMerge | None = None
    views: FileViews = field(default_factory=FileViews, kw_only=True)

    @property
    def has_pending_work(self) -> bool:
        return bool(self.edits or self.merging)

    @asynccontextmanager
    async def unedited(self) -> AsyncIterator[Tree]:
        """The tree that the edits apply to: the base, plus the clean part of a pending merge."""
        async with self.objects.holding(self.base, *(self.merging or ())) as git:
            base = Tree.of(git, self.base)
            yield await self.merging.clean_part(base) if self.merging else base

    @asynccontextmanager
    async def tree(self) -> AsyncIterator[Tree]:
        """The files with the pending edits applied."""
        async with self.unedited() as base:
            yield await base.with_edits(self.edits)

    def fingerprint(self) -> str:
        return fingerprint(self.edits) + (self.merging.theirs if self.merging else "")

    async def read(self, path: str, start_line: int = 1, end_line: int | None = None) -> str:
        path = clean_file_path(path)
        async with self.tree() as tree:
            entry = await _resolved_entry(tree, path)
            if entry is None:
                raise await _read_error(tree, path)
            if entry.mode == FOLDER:
                return f"{path} is a folder. It holds:\n{await browsing.list_files(tree, path)}"
            if entry.mode == SUBMODULE:
                return f"{path} is a submodule at {entry.sha}. Its files are not available."
            content = await _content(tree, entry)
        link = "" if entry.path == path else f"[{path} links to {escaped(entry.path)}]\n"
        page = await asyncio.to_thread(numbered, path, content, start_line, end_line)
        self.views.note_read(entry.path, page)
        return link + page.text

    async def read_bytes(self, path: str) -> bytes | None:
        """A file's exact content, through links inside the repository. None if there is none."""
        async with self.tree() as tree:
            entry = await _resolved_entry(tree, clean_file_path(path))
            if entry is None or entry.mode in (FOLDER, SUBMODULE):
                return None
            return await _content(tree, entry)

    async def list(self, path: str = "") -> str:
        """One folder's entries, or the files that a glob matches."""
        async with self.tree() as tree:
            return await browsing.list_files(tree, clean_path(path))

    async def search(self, pattern: str, path: str = "") -> str:
        async with self.tree() as tree:
            return await browsing.search(tree, pattern, clean_path(path))

    async def diff(self, path: str | None = None) -> str:
        """The pending edits as git prints them; empty if there are none."""
        if not self.edits:
            return ""
        async with self.unedited() as base:
            return await base.patch_to(await base.with_edits(self.edits), clean_path(path or ""))

    async def write(self, path: str, content: str) -> str:
        path = clean_file_path(path)
        async with self.tree() as tree:
            entry = await _entry_to_overwrite(tree, path)
            original = await _content(tree, entry) if entry else None
            await self._check_copies(tree, path, content)
        if original:
            await asyncio.to_thread(self.views.check_overwrite, path, original, content)
        written = await asyncio.to_thread(rewriting.rewrite, path, original, content)
        converted = await self.stage({path: Edit(written, entry.mode if entry else FILE)})
        return f"{'Replaced' if entry else 'Created'} {path}.{_STORED_WITH_LF * converted}"

    async def edit(self, path: str, old: str, new: str) -> str:
        path = clean_file_path(path)
        async with self.tree() as tree:
            entry = await _entry_to_overwrite(tree, path)
            if entry is None:
                raise await browsing.not_found(tree, path)
            original = await _content(tree, entry)
            await self._check_copies(tree, path, new)
        await asyncio.to_thread(self.views.check_edit, path, original, old, new)
        edited, line = await asyncio.to_thread(rewriting.replace_once, path, original, old, new)
        converted = await self.stage({path: Edit(edited, entry.mode)})
        return f"Edited {path} at line {line}.{_STORED_WITH_LF * converted}"

    async def _check_copies(self, tree: Tree, path: str, text: str) -> None:
        """Refuses text that was copied, with a stand-in, from the view of another file."""
        if not STAND_IN.search(text):
            return
        sources = [each for each, read in self.views.reads.items() if read.had_stand_ins]
        for entry in await tree.entries(*sources) if sources else ():
            if entry.path != path and entry.mode not in _KINDS:
                content = await _content(tree, entry)
                await asyncio.to_thread(self.views.check_copy, entry.path, content, text)

    async def delete(self, path: str) -> str:
        path = clean_file_path(path)
        async with self.tree() as tree:
            await _entry_to_remove(tree, path)
        await self.stage({path: DELETED})
        self.views.note_move(path, None)
        return f"Deleted {path}."

    async def rename(self, path: str, new_path: str) -> str:
        path, new_path = clean_file_path(path), clean_file_path(new_path)
        if path == new_path:
            raise WorkspaceError("`path` and `new_path` are the same.")
        async with self.tree() as tree:
            entry = await _entry_to_remove(tree, path)
            moved = Edit(await _content(tree, entry), entry.mode)
            if await _entry_to_overwrite(await tree.with_edits({path: DELETED}), new_path):
                raise WorkspaceError(f"{new_path} exists already. To replace it, delete it first.")
            if lfs_size(moved.content or b"") is not None:
                await attributes.check_stays_in_lfs(tree, path, new_path)
        await self.stage({path: DELETED, new_path: moved})
        self.views.note_move(path, new_path)
        return f"Renamed {path} to {new_path}."

    async def stage(self, changes: Mapping[str, Edit]) -> bool:
        """Takes all of the changes or none. An edit that restores the base's file is dropped.

        Returns whether `.gitattributes` had any line endings converted.
        """
        edits = {**self.edits, **changes}
        async with self.unedited() as base:
            edited = await base.with_edits(edits)
            has_new_rules = any(path.endswith(attributes.FILE_NAME) for path in changes)
            converted = await attributes.convert_line_endings(
                base, edited, edits if has_new_rules else changes
            )
            if converted:
                edits |= converted
                edited = await base.with_edits(edits)
            differences = await base.changes_to(edited)
            protection = await ProtectedPaths.of(self.protected, base)
        protection.check(difference for difference in differences if difference.path in changes)
        for difference in differences:
            if difference.path not in edits:
                raise WorkspaceError(f"{difference.path} is in the way: delete it first.")
        edits = {difference.path: edits[difference.path] for difference in differences}
        _check_limits(edits)
        self.edits = edits
        return bool(converted)


def _check_limits(edits: Mapping[str, Edit]) -> None:
    sizes = {path: len(edit.content or b"") for path, edit in edits.items()}
    for path, size in sizes.items():
        _check_size(path, size)
    if len(sizes) > MAX_PENDING_FILES or sum(sizes.values()) > MAX_PENDING_BYTES:
        raise WorkspaceError(
            f"Pending edits may hold {MAX_PENDING_FILES:,} files and {MAX_PENDING_BYTES:,} bytes "
            "at most. Commit first, or change less at once."
        )


def _check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise WorkspaceError(f"{path} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")


async def _content(tree: Tree, entry: Entry) -> bytes:
    _check_size(entry.path, entry.size)
    return await tree.content(entry)


async def _resolved_entry(tree: Tree, path: str) -> Entry | None:
    entry = await tree.entry(path)
    if entry and entry.mode != LINK:
        return entry
    target = await tree.resolve(path)
    return None if target is None or target == path else await tree.entry(target)


async def _read_error(tree: Tree, path: str) -> WorkspaceError:
    entry = await tree.entry(path) or await tree.obstacle(path)
    if entry and entry.mode == LINK:
        target = escaped(await tree.content(entry))[:300]
        return WorkspaceError(
            f"{entry.path} is a symbolic link to {target}; {path} is no file of this repository."
        )
    if entry and entry.mode == SUBMODULE:
        return WorkspaceError(f"{entry.path} is a submodule. Its files are not available.")
    return await browsing.not_found(tree, path)


async def _entry_to_overwrite(tree: Tree, path: str) -> Entry | None:
    """Returns the file to overwrite, or None for a new one. Raises if none can be written."""
    entry = await tree.entry(path)
    obstacle = entry or await tree.obstacle(path)
    if obstacle is None or (entry and entry.mode not in _KINDS):
        return entry
    problem = f"Cannot write {path}: {obstacle.path} is {_KINDS.get(obstacle.mode, 'a file')}."
    if obstacle.mode == LINK and (target := await tree.resolve(path)):
        problem += f" It leads to {escaped(target)}: use that path."
    raise WorkspaceError(problem)


async def _entry_to_remove(tree: Tree, path: str) -> Entry:
    entry = await tree.entry(path)
    if entry is None:
        raise await browsing.not_found(tree, path)
    if entry.mode in (FOLDER, SUBMODULE):
        raise WorkspaceError(f"{path} is {_KINDS[entry.mode]}. Name one file at a time.")
    return entry
