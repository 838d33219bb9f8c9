"""Rebuilds a local tree on GitHub through the Git Data API."""

from collections.abc import Collection
from contextlib import suppress

from repocrew.github import Repo, TreeEdit
from repocrew.workspace.edits import FILE, SUBMODULE
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.paths import clean_path
from repocrew.workspace.tree import Tree, TreeChange, contents

# Inline text saves a request for each file, and GitHub allows few of those a minute.
MAX_INLINE_BYTES = 500_000
REQUEST_BYTES = 4_000_000
REQUEST_ENTRIES = 300


async def upload(repo: Repo, start: Tree, result: Tree, present: Collection[str] = ()) -> str:
    """Returns the SHA of `result`'s tree. GitHub already has `start` and the `present` blobs."""
    changes = await start.changes_to(result)
    new = [c.sha for c in changes if c.mode not in (None, SUBMODULE) and c.sha not in present]
    blobs = await contents(start.git, new)
    entries = [await _entry(repo, change, blobs.get(change.sha)) for change in _ordered(changes)]
    tree = await start.tree_sha()
    for batch in _batches(entries):
        tree = await repo.git.create_tree(tree, batch)
    if tree != await result.tree_sha():
        raise WorkspaceError("GitHub built other files than were sent, so nothing was committed.")
    return tree


def _ordered(changes: list[TreeChange]) -> list[TreeChange]:
    """Deletions come first, since a folder may take a deleted file's name, or the reverse."""
    return sorted(changes, key=lambda change: change.mode is not None)


async def _entry(repo: Repo, change: TreeChange, content: bytes | None) -> TreeEdit:
    path = clean_path(change.path)
    if change.mode is None:
        return TreeEdit(path=path, mode=change.old_mode or FILE)
    if content is None:
        return TreeEdit(path=path, mode=change.mode, sha=change.sha)
    if 0 < len(content) <= MAX_INLINE_BYTES and b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return TreeEdit(path=path, mode=change.mode, content=content.decode())
    return TreeEdit(path=path, mode=change.mode, sha=await repo.git.create_blob(content))


def _batches(entries: list[TreeEdit]) -> list[list[TreeEdit]]:
    batches: list[list[TreeEdit]] = []
    size = 0
    for entry in entries:
        if not batches or len(batches[-1]) == REQUEST_ENTRIES or size > REQUEST_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(entry)
        size += len(entry.content or "")
    return batches
