"""Turns pending edits, or a merge, into exactly one commit on a branch. Nothing is ever forced.

The caller stores the SHA given to `remember`, which comes before the branch moves, and passes it as
`remembered` when it repeats a call that was interrupted.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from repocrew.github import BranchExists, NoAccess, NotFastForward, NotFound, Refused, Repo
from repocrew.workspace.display import shown
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git
from repocrew.workspace.merging import Merge, has_markers, merge, move_onto
from repocrew.workspace.paths import some
from repocrew.workspace.protection import Protection
from repocrew.workspace.tree import Tree
from repocrew.workspace.upload import upload
from repocrew.workspace.workspace import Workspace

Remember = Callable[[str], Awaitable[None]]

ATTEMPTS = 4


async def commit(
    repo: Repo,
    workspace: Workspace,
    branch: str,
    message: str,
    *,
    remembered: str | None,
    remember: Remember,
) -> str:
    """Commits the pending edits, creating the branch if need be, and returns the new SHA.

    If the branch has moved, the workspace moves onto its tip, also when this then fails.
    """

    async def build(tip: str | None) -> str:
        await check_committable(workspace)
        if tip and tip != workspace.base:
            await _catch_up(workspace, branch, tip)
        async with workspace.tree() as tree:
            parent = Tree.of(tree.git, workspace.base)
            uploaded = await upload(repo, parent, tree)
        return (await repo.git.create_commit(message, uploaded, [parent.sha])).sha

    sha = await _land(repo, branch, build, remembered, remember)
    assert sha
    workspace.base, workspace.edits = sha, {}
    return sha


async def check_committable(workspace: Workspace) -> None:
    """Raises what `commit` would about the edits themselves, so that nobody is asked in vain."""
    if not workspace.edits:
        raise WorkspaceError("There is nothing to commit: no edit is pending.")
    if workspace.base is None:
        raise WorkspaceError(
            "The repository is empty, and GitHub takes no branch until a person pushes a commit."
        )
    if unresolved := [path for path, edit in workspace.edits.items() if has_markers(edit)]:
        raise WorkspaceError(f"Resolve the conflict markers in {some(unresolved)}, then commit.")
    async with workspace.tree() as tree:
        base = Tree(tree.git, workspace.base)
        protection = await Protection.of(workspace.protected, base)
        protection.check(await base.changes_to(tree), " Undo that edit to commit the rest.")


async def merge_base(
    repo: Repo,
    workspace: Workspace,
    branch: str,
    base_branch: str,
    message: str,
    *,
    remembered: str | None,
    remember: Remember,
) -> str | None:
    """Merges `base_branch` into `branch`. Returns the commit, or None if nothing was to merge."""

    async def build(tip: str | None) -> str | None:
        if not (sides := await _sides(repo, workspace, branch, tip, base_branch)):
            return None
        async with workspace.objects.holding(sides.ancestor, sides.tip, sides.base) as git:
            merged = await _merge_cleanly(git, sides, base_branch)
            # The base's tree is the nearer start: a branch changes few files, and its base many.
            start = Tree(git, sides.base)
            present = {change.sha for change in await start.changes_to(Tree(git, sides.tip))}
            uploaded = await upload(repo, start, merged, present)
        return (await repo.git.create_commit(message, uploaded, [sides.tip, sides.base])).sha

    sha = await _land(repo, branch, build, remembered, remember)
    workspace.base = sha or workspace.base
    return sha


async def preview_merge(repo: Repo, workspace: Workspace, branch: str, base_branch: str) -> str:
    """The diff that `merge_base` would add to the branch. It raises for conflicts, as that does."""
    tip = await repo.git.head(branch)
    if not (sides := await _sides(repo, workspace, branch, tip, base_branch)):
        return ""
    async with workspace.objects.holding(sides.ancestor, sides.tip, sides.base) as git:
        return await Tree(git, sides.tip).patch_to(await _merge_cleanly(git, sides, base_branch))


async def _land(
    repo: Repo,
    branch: str,
    build: Callable[[str | None], Awaitable[str | None]],
    remembered: str | None,
    remember: Remember,
) -> str | None:
    """Moves the branch to a commit built on its tip, building anew if someone else was quicker."""
    for _ in range(ATTEMPTS):
        with _refusal_explained(branch):
            tip = await repo.git.head(branch)
            if remembered and tip and await repo.git.is_ancestor(remembered, tip):
                return remembered
            if not (sha := await build(tip)):
                return None
            await remember(remembered := sha)
            try:
                await (repo.git.fast_forward if tip else repo.git.create_branch)(branch, sha)
            except (BranchExists, NotFastForward):
                continue
            return sha
    raise WorkspaceError(f"Others keep pushing to {branch}. Nothing is lost: try again.")


@contextmanager
def _refusal_explained(branch: str) -> Iterator[None]:
    try:
        yield
    except NoAccess:
        raise
    except (Refused, NotFound) as error:
        raise WorkspaceError(
            f"GitHub refused the push to {branch}: {error}. The pending edits are kept."
        ) from error


async def _catch_up(workspace: Workspace, branch: str, tip: str) -> None:
    if conflicts := await move_onto(workspace, tip):
        raise WorkspaceError(
            f"Nothing was committed. Someone pushed to {branch}, and your edits now lie on top of "
            f"that, with conflicts in: {shown(some(conflicts))}. Settle those, and commit again."
        )
    if not workspace.edits:
        raise WorkspaceError(f"There is nothing to commit: {branch} has these changes already.")
    # An edit follows a file that they renamed, which may have taken it to a protected path.
    await check_committable(workspace)


@dataclass(frozen=True)
class _Sides:
    ancestor: str
    tip: str
    base: str


async def _sides(
    repo: Repo, workspace: Workspace, branch: str, tip: str | None, base_branch: str
) -> _Sides | None:
    """The commits to merge, or None if the branch has all of its base."""
    if workspace.edits:
        raise WorkspaceError(f"Commit the pending edits before merging: {some(workspace.edits)}.")
    base = await repo.git.head(base_branch)
    if tip is None or base is None:
        raise WorkspaceError(f"The branch {base_branch if tip else branch} does not exist.")
    try:
        ancestor = (await repo.git.compare(base, tip)).merge_base
    except NotFound:
        raise WorkspaceError(f"{branch} and {base_branch} have no history in common.") from None
    return None if ancestor == base else _Sides(ancestor, tip, base)


async def _merge_cleanly(git: Git, sides: _Sides, base_branch: str) -> Tree:
    merged = await merge(Tree(git, sides.ancestor), Tree(git, sides.tip), Tree(git, sides.base))
    if merged.conflicts:
        raise WorkspaceError(
            f"Nothing was merged: {base_branch} conflicts with this branch in "
            f"{shown(some(merged.conflicts))}. Make those places agree with {base_branch}, commit, "
            f"and merge again; or leave it to a person.{await _excerpts(merged, base_branch)}"
        )
    return merged.tree


async def _excerpts(merged: Merge, base_branch: str) -> str:
    """The first conflicts, since the model has no other way to see the base's side."""
    region = re.compile(
        rb"^<{7} %s.*?\n(.*?)^>{7} %s" % (merged.ours.encode(), merged.theirs.encode()),
        re.DOTALL | re.MULTILINE,
    )
    text = ""
    for entry in await merged.tree.entries(*list(merged.conflicts)[:5]):
        content, _ = await merged.tree.git.head("show", entry.sha, limit=1_000_000)
        for both_sides in region.findall(content)[:3]:
            text += f"\n\n{shown(entry.path)}:\n<<<<<<< this branch\n"
            text += f"{shown(both_sides[:1500])}>>>>>>> {base_branch}"
    return text
