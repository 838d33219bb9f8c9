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
# A new folder with more files than this is the first suspect for build output.
CROWDED_FOLDER_FILES = 100

_OTHER_REPOSITORIES = {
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
    for kind, reason in _OTHER_REPOSITORIES.items():
        if folders := [each.path for each in found if each.kind == kind]:
            result.reasons.append(reason.format(short_list(folders)))
    in_files = [each for each in found if each.kind not in _OTHER_REPOSITORIES]
    differences, output = await _split_off_build_output(checkout, workspace, in_files)
    if output:
        await checkout.exclude(output)
        result.reasons.append(
            f"Too many or too large, and left in the sandbox only: {short_list(output)}."
        )
    if not differences:
        return result
    changes, refused = await _read_changes(checkout, workspace, differences)
    await workspace.stage(changes)
    result.kept = sorted(changes)
    result.reasons += list(refused.values())[:MAX_REASONS]
    if others := list(refused)[MAX_REASONS:]:
        result.reasons.append(f"Likewise {short_list(others)}.")
    return result


async def _read_changes(
    checkout: Checkout, workspace: Workspace, differences: list[FolderChange]
) -> tuple[dict[str, Edit], dict[str, str]]:
    """Returns the edits, and the reason for each path that is refused."""
    refused = await _refusals(workspace, differences)
    above_refused = {parent for path in refused for parent in parents(path)}
    wanted = [
        each
        for each in differences
        # A refused path stays as it was, so no file can replace its folder or go below it.
        if each.path not in above_refused and not refused.keys() & {each.path, *parents(each.path)}
    ]
    files = await checkout.read([each.path for each in wanted if each.kind != "deleted"])
    changes = {}
    for each in wanted:
        if each.kind == "deleted":
            changes[each.path] = DELETED
        elif each.path in files:
            changes[each.path] = files[each.path]
        else:
            refused[each.path] = f"{each.path} cannot be read."
    refused |= await _filter_refusals(workspace, changes)
    return {path: edit for path, edit in changes.items() if path not in refused}, refused


async def _split_off_build_output(
    checkout: Checkout, workspace: Workspace, differences: list[FolderChange]
) -> tuple[list[FolderChange], list[str]]:
    """Returns the changes that fit the limits, and the new files and folders that do not."""
    large = {each.path for each in differences if each.kind == "new" and each.size > MAX_FILE_BYTES}
    rest = [each for each in differences if each.path not in large]
    if _fits(workspace, rest):
        return rest, sorted(large)
    group_of = _groups(rest, await checkout.untracked())
    sizes = Counter(group_of.values())
    # Folders with many files are dropped first, so that a file written on purpose is kept.
    crowded = {group for group, count in sizes.items() if count > CROWDED_FOLDER_FILES}
    for dropped in (crowded, set(sizes)):
        kept = [each for each in rest if group_of.get(each.path) not in dropped]
        if _fits(workspace, kept):
            return kept, sorted(large | dropped)
    raise WorkspaceError(
        f"Pending edits may hold {MAX_PENDING_FILES:,} files and {MAX_PENDING_BYTES:,} bytes "
        f"at most, and the command changed {len(kept):,} files. Change less at once."
    )


def _groups(differences: list[FolderChange], untracked: list[str]) -> dict[str, str]:
    """Maps each new file to the new folder that holds it, or else to itself."""
    folders = {path.removesuffix("/"): path for path in untracked if path.endswith("/")}
    return {
        each.path: next((folders[p] for p in parents(each.path) if p in folders), each.path)
        for each in differences
        if each.kind == "new"
    }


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
