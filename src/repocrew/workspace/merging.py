"""Merges that leave their conflicts in a workspace, as pending edits with markers."""

import re
from dataclasses import replace

from repocrew.workspace.display import is_binary
from repocrew.workspace.edits import LINK, SUBMODULE, Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.protection import ProtectedPaths
from repocrew.workspace.three_way import (
    ANCESTOR,
    OURS,
    THEIRS,
    ConflictMarkers,
    MergeResult,
    PendingMerge,
    edits_for,
    merge,
)
from repocrew.workspace.tree import Tree
from repocrew.workspace.workspace import Workspace

# The labels distinguish our markers from those that a repository has on purpose, as in fixtures.
AFTER_A_PUSH = ConflictMarkers(b"<<<<<<< your edits", b">>>>>>> the branch")
WITH_THE_BASE = ConflictMarkers(b"<<<<<<< this branch", b">>>>>>> the base branch")

_SEPARATOR = re.compile(rb"^={7}\r?$", re.MULTILINE)


async def move_onto(workspace: Workspace, commit: str, *, ends_merge: bool = False) -> list[str]:
    """Puts the pending work on another commit, and describes each conflict that this leaves.

    `ends_merge` says that the commit already has the other side of the pending merge.
    """
    if not workspace.has_pending_work or workspace.base == commit:
        workspace.base = commit
        return []
    moved = replace(workspace, base=commit, merging=None if ends_merge else workspace.merging)
    async with workspace.tree() as ours, moved.unedited() as target:
        git = ours.git
        merged = await merge(Tree.of(git, workspace.base), ours, Tree(git, commit))
        edits = await _edits(target, merged, AFTER_A_PUSH)
    workspace.base, workspace.edits, workspace.merging = commit, edits, moved.merging
    return _conflicts(merged, edits)


async def begin_merge(workspace: Workspace, tip: str, pending: PendingMerge) -> list[str]:
    """Makes the workspace hold a merge into `tip`, and describes each of its conflicts.

    If one of them is in a file that an agent cannot change, this raises and changes nothing.
    """
    merging = replace(workspace, base=tip, edits={}, merging=pending)
    async with merging.unedited() as target:
        ours = Tree(target.git, tip)
        merged = await pending.attempt(ours)
        protection = await ProtectedPaths.of(workspace.protected, ours)
        for entry in await merged.tree.entries(*merged.conflicts):
            if entry.mode == SUBMODULE:
                raise WorkspaceError(f"{entry.path} is a submodule, which agents cannot change.")
            if refusal := protection.refusal(entry.path, is_link=entry.mode == LINK):
                raise WorkspaceError(refusal)
        await merging.stage(await _edits(target, merged, WITH_THE_BASE))
    workspace.base, workspace.edits, workspace.merging = tip, merging.edits, pending
    return _conflicts(merged, workspace.edits)


async def resolution(workspace: Workspace) -> str:
    """The diff from the pending merge as git left it, markers and all, to the workspace's files."""
    assert workspace.merging
    async with workspace.unedited() as target, workspace.tree() as resolved:
        merged = await workspace.merging.attempt(Tree.of(target.git, workspace.base))
        unresolved = await target.with_edits(await _edits(target, merged, WITH_THE_BASE))
        return await unresolved.patch_to(resolved)


async def unresolved_paths(workspace: Workspace) -> list[str]:
    """The pending files that still hold a marker of one of our merges."""
    paths = [path for path, edit in workspace.edits.items() if _has_markers(edit)]
    if paths or not workspace.merging:
        return paths
    # The middle marker has no label, and some markup underlines headings with it. So it counts only
    # if the file has more of them than its two parents together.
    commits = workspace.base, workspace.merging.theirs
    parents = [Workspace(workspace.objects, sha) for sha in commits]
    for path, edit in workspace.edits.items():
        if count := len(_SEPARATOR.findall(edit.content or b"")):
            versions = [await parent.read_bytes(path) for parent in parents]
            if count > sum(len(_SEPARATOR.findall(each or b"")) for each in versions):
                paths.append(path)
    return paths


def _has_markers(edit: Edit) -> bool:
    text = b"\n" + (edit.content or b"")
    return any(b"\n" + marker in text for marker in (*AFTER_A_PUSH, *WITH_THE_BASE))


async def _edits(target: Tree, merged: MergeResult, markers: ConflictMarkers) -> dict[str, Edit]:
    """The edits that turn `target` into the result of the merge."""
    edits = await edits_for(target, await target.changes_to(merged.tree))
    for path in merged.conflicts.keys() & edits.keys():
        edits[path] = merged.relabelled(edits[path], markers)
    return edits


def _conflicts(merged: MergeResult, edits: dict[str, Edit]) -> list[str]:
    return [
        f"{path} ({_advice(versions, edits.get(path))})"
        for path, versions in merged.conflicts.items()
    ]


def _advice(versions: frozenset[int], edit: Edit | None) -> str:
    if edit and _has_markers(edit):
        return "both changed the same lines: resolve the conflict markers"
    if versions == {ANCESTOR, THEIRS}:
        return "you deleted it and they changed it: theirs is kept, unless you delete it again"
    if versions == {ANCESTOR, OURS}:
        return "they deleted it and you changed it: yours is kept, unless you delete it"
    is_text = edit and edit.mode != LINK and not is_binary(edit.content or b"")
    if versions >= {OURS, THEIRS} and not is_text:
        return "both changed it, and it is not text: yours would replace theirs"
    return "its name or mode clashes with their change: check the pending edits"
