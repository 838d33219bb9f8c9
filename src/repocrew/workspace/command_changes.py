"""Turns the changes that a command made in its folder into pending edits."""

import stat
from collections import Counter
from dataclasses import dataclass, field

from repocrew.text.lists import short_list
from repocrew.workspace import attributes
from repocrew.workspace.checkout import Checkout, FolderChange
from repocrew.workspace.edits import (
    DELETED,
    MAX_FILE_BYTES,
    MAX_PENDING_BYTES,
    MAX_PENDING_FILES,
    Edit,
)
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.paths import clean_file_path, parents
from repocrew.workspace.protection import ProtectedPaths
from repocrew.workspace.workspace import Workspace

MAX_REASONS = 10

_OUT_OF_REACH = {
    "submodule": "changes to the submodule {}, whose files belong to another repository.",
    "repository": (
        "the files in {}, which has a .git of its own. To keep them, remove that .git folder."
    ),
}


@dataclass
class KeptChanges:
    kept: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    """Why the other changes were not kept."""


async def collect_changes(checkout: Checkout, workspace: Workspace) -> KeptChanges:
    result = KeptChanges()
    found = await checkout.differences()
    for kind, reason in _OUT_OF_REACH.items():
        if folders := [each.path for each in found if each.kind == kind]:
            result.reasons.append(reason.format(short_list(folders)))
    in_files = [each for each in found if each.kind not in _OUT_OF_REACH]
    differences = await _without_bulk(checkout, workspace, in_files, result)
    if not differences:
        return result
    refused = await _refusals(workspace, differences)
    above_refused = {parent for path in refused for parent in parents(path)}
    wanted = [
        each
        for each in differences
        # A file cannot take the place of a folder that keeps a file, nor the reverse.
        if each.path not in above_refused and not refused.keys() & {each.path, *parents(each.path)}
    ]
    files = await checkout.read([each.path for each in wanted if each.kind != "deleted"])
    changes = {}
    for each in wanted:
        if edit := DELETED if each.kind == "deleted" else files.get(each.path):
            changes[each.path] = edit
        else:
            refused[each.path] = f"{each.path} cannot be read."
    refused |= await _filter_refusals(workspace, changes)
    changes = {path: edit for path, edit in changes.items() if path not in refused}
    await workspace.stage(changes)
    result.kept = sorted(changes)
    result.reasons += list(refused.values())[:MAX_REASONS]
    if others := list(refused)[MAX_REASONS:]:
        result.reasons.append(f"Likewise {short_list(others)}.")
    return result


async def _without_bulk(
    checkout: Checkout, workspace: Workspace, differences: list[FolderChange], result: KeptChanges
) -> list[FolderChange]:
    """Past the caps, new files are most likely build output: they stay in the folder only."""
    bulk = [each.path for each in differences if each.kind == "new" and each.size > MAX_FILE_BYTES]
    left_out = set(bulk)
    rest = [each for each in differences if each.path not in left_out]
    if not _fits(workspace, rest):
        new = [each for each in rest if each.kind == "new"]
        untracked = await checkout.untracked()
        folders = {path.removesuffix("/"): path for path in untracked if path.endswith("/")}
        group = {
            each.path: next((folders[p] for p in parents(each.path) if p in folders), each.path)
            for each in new
        }
        # Folders with many files are dropped first, so that a file written on purpose is kept.
        crowded = {name for name, count in Counter(group.values()).items() if count > 100}
        spared = [each for each in rest if group.get(each.path) not in crowded]
        dropped = crowded if _fits(workspace, spared) else set(group.values())
        rest = [each for each in rest if group.get(each.path) not in dropped]
        bulk += sorted(dropped)
    if bulk:
        await checkout.exclude(bulk)
        result.reasons.append(
            f"Too many or too large, and left in the sandbox only: {short_list(bulk)}."
        )
    if not _fits(workspace, rest):
        raise WorkspaceError(
            f"Pending edits may hold {MAX_PENDING_FILES:,} files and {MAX_PENDING_BYTES:,} bytes "
            f"at most, and the command changed {len(rest):,} files. Change less at once."
        )
    return rest


def _fits(workspace: Workspace, differences: list[FolderChange]) -> bool:
    sizes = {path: len(edit.content or b"") for path, edit in workspace.edits.items()}
    sizes |= {each.path: each.size for each in differences if each.size <= MAX_FILE_BYTES}
    return len(sizes) <= MAX_PENDING_FILES and sum(sizes.values()) <= MAX_PENDING_BYTES


async def _refusals(workspace: Workspace, differences: list[FolderChange]) -> dict[str, str]:
    async with workspace.unedited() as base:
        protection = await ProtectedPaths.of(workspace.protected, base)
    reasons = {each.path: _refusal(each, protection) for each in differences}
    return {path: reason for path, reason in reasons.items() if reason}


async def _filter_refusals(workspace: Workspace, changes: dict[str, Edit]) -> dict[str, str]:
    rules = {path: edit for path, edit in changes.items() if path.endswith(attributes.FILE_NAME)}
    async with workspace.tree() as tree:
        found = await attributes.attributes_of(await tree.with_edits(rules), changes)
    reasons = {path: attributes.filter_refusal(path, changes[path], found[path]) for path in found}
    return {path: reason for path, reason in reasons.items() if reason}


def _refusal(difference: FolderChange, protection: ProtectedPaths) -> str | None:
    path, is_link = difference.path, stat.S_ISLNK(difference.mode)
    try:
        clean_file_path(path)
    except WorkspaceError as error:
        return str(error)
    if difference.size > MAX_FILE_BYTES:
        return f"{path} has {difference.size:,} bytes; the limit is {MAX_FILE_BYTES:,}."
    if difference.kind != "deleted" and not (is_link or stat.S_ISREG(difference.mode)):
        return f"{path} is neither a file nor a link."
    return protection.refusal(path, is_link=is_link)
