"""What changed between two commits, computed by git where GitHub's diff is incomplete."""

from collections.abc import Iterator
from dataclasses import replace

from repocrew.workspace.git import Git
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.paths import within
from repocrew.workspace.tree import MAX_DIFF_BYTES
from repocrew.workspace.workspace import Workspace

MAX_PATCHES = 200

_STATUSES = {"A": "added", "D": "removed", "R": "renamed"}
_BINARY = "[Binary file.]"
_CUT = "\n\\ The rest of this patch is too large to show."


async def changed_files(objects: ObjectStore, old: str, new: str) -> list[ChangedFile]:
    """The files that differ, without patches. For a pull request, `old` is the merge base."""
    async with objects.holding(old, new) as git:
        return await _changed_files(git, old, new)


async def with_patch(objects: ObjectStore, old: str, new: str, file: ChangedFile) -> ChangedFile:
    """The file with git's patch in place of GitHub's."""
    async with objects.holding(old, new) as git:
        return await _with_patch(git, old, new, file)


async def changes_since(workspace: Workspace, old: str, path: str = "") -> list[ChangedFile]:
    """How the workspace, with its pending edits, differs from a commit.

    Only the first files in `path` get their patch, since each costs a process.
    """
    async with workspace.objects.holding(old) as git, workspace.tree() as tree:
        files = await _changed_files(git, old, tree.sha)
        inside = [file.path for file in files if within(file.path, path)]
        wanted = set(inside[:MAX_PATCHES])
        return [
            await _with_patch(git, old, tree.sha, file) if file.path in wanted else file
            for file in files
        ]


async def _changed_files(git: Git, old: str, new: str) -> list[ChangedFile]:
    listing = await git.run("diff-tree", "-r", "-z", "-M", "--name-status", old, new)
    fields = iter(listing.decode(errors="backslashreplace").split("\0")[:-1])
    return [_changed_file(status, fields) for status in fields]


async def _with_patch(git: Git, old: str, new: str, file: ChangedFile) -> ChangedFile:
    names = filter(None, (file.previous_path, file.path))
    output, cut = await git.run_limited(
        "diff-tree", "-p", "-M", old, new, "--", *names, limit=MAX_DIFF_BYTES
    )
    header, start, hunks = output.decode(errors="backslashreplace").partition("\n@@ ")
    if start:
        patch = f"@@ {hunks}" + (_CUT if cut else "")
    else:
        patch = _BINARY if "\nBinary files " in header else "[No line changed.]"
    return replace(file, patch=patch, local=True)


def is_whole_text(file: ChangedFile) -> bool:
    """Whether the patch that `with_patch` gave shows all of the change."""
    return file.patch != _BINARY and not (file.patch or "").endswith(_CUT)


def _changed_file(status: str, paths: Iterator[str]) -> ChangedFile:
    previous_path = next(paths) if status.startswith("R") else None
    return ChangedFile(next(paths), previous_path, _STATUSES.get(status[0], "modified"))
