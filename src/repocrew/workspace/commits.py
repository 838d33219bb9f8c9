"""Turns pending edits, or a merge, into exactly one commit on a branch. Nothing is ever forced."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from repocrew.github import BranchExists, NoAccess, NotFastForward, NotFound, Refused, Repo
from repocrew.text.lists import short_list
from repocrew.workspace.display import escaped
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git
from repocrew.workspace.merging import begin_merge, move_onto, unresolved_paths
from repocrew.workspace.protection import ProtectedPaths
from repocrew.workspace.three_way import PendingMerge
from repocrew.workspace.tree import Tree
from repocrew.workspace.upload import upload
from repocrew.workspace.workflow_files import WorkflowsRefused, is_about_workflows
from repocrew.workspace.workspace import Workspace

ATTEMPTS = 4


@dataclass(frozen=True)
class CommitIntent:
    """A commit's SHA is stored before the branch moves, so that a repeated call can look for it."""

    earlier_sha: str | None
    """What an interrupted run of the same call stored."""
    store: Callable[[str], Awaitable[None]]


async def commit(
    repo: Repo, workspace: Workspace, branch: str, message: str, intent: CommitIntent
) -> str:
    """Commits the pending edits, creating the branch if need be, and returns the new SHA.

    The commit completes any pending merge. If the branch has moved, the workspace moves onto its
    tip, even if the commit then fails.
    """

    async def build(tip: str | None) -> str:
        await check_committable(workspace)
        if tip and tip != workspace.base:
            await catch_up(repo, workspace, branch, tip)
        assert workspace.base
        parents = [workspace.base, *([workspace.merging.theirs] if workspace.merging else [])]
        async with workspace.tree() as tree:
            return await _create_commit(repo, message, tree, parents)

    sha = await _advance_branch(repo, branch, build, intent)
    assert sha
    workspace.base, workspace.edits, workspace.merging = sha, {}, None
    return sha


async def check_committable(workspace: Workspace) -> None:
    """Checks the edits as `commit` would, so that nobody approves a commit that must fail."""
    if not workspace.has_pending_work:
        raise WorkspaceError("There is nothing to commit: no edit is pending.")
    if workspace.base is None:
        raise WorkspaceError(
            "The repository is empty, and GitHub takes no branch until a person pushes a commit."
        )
    if unresolved := await unresolved_paths(workspace):
        raise WorkspaceError(
            f"Resolve the conflict markers in {short_list(unresolved)}, then commit."
        )
    async with workspace.unedited() as base, workspace.tree() as tree:
        protection = await ProtectedPaths.of(workspace.protected, base)
        protection.check(await base.changes_to(tree), " Undo that edit to commit the rest.")


async def merge_base_branch(
    repo: Repo,
    workspace: Workspace,
    branch: str,
    base_branch: str,
    message: str,
    intent: CommitIntent,
    *,
    may_resolve: bool = True,
) -> str | None:
    """Merges `base_branch` into `branch`. Returns the commit, or None if nothing was to merge.

    A conflict raises. With `may_resolve`, it also leaves the merge pending in the workspace.
    """

    async def build(tip: str | None) -> str | None:
        if not (sides := await _merge_sides(repo, workspace, branch, tip, base_branch)):
            return None
        async with workspace.objects.holding(sides.tip, *sides.merge) as git:
            merged = await _merge_cleanly(git, workspace, sides, may_resolve=may_resolve)
            return await _create_commit(repo, message, merged, [sides.tip, sides.merge.theirs])

    sha = await _advance_branch(repo, branch, build, intent)
    workspace.base = sha or workspace.base
    return sha


async def preview_merge(
    repo: Repo, workspace: Workspace, branch: str, base_branch: str, *, may_resolve: bool = True
) -> str:
    """The diff that `merge_base_branch` would add to the branch.

    A conflict already leaves the merge pending here. That writes nothing to GitHub, so it needs no
    approval.
    """
    tip = await repo.git.head(branch)
    if not (sides := await _merge_sides(repo, workspace, branch, tip, base_branch)):
        return ""
    async with workspace.objects.holding(sides.tip, *sides.merge) as git:
        merged = await _merge_cleanly(git, workspace, sides, may_resolve=may_resolve)
        return await Tree(git, sides.tip).patch_to(merged)


async def follow_branch(repo: Repo, workspace: Workspace, tip: str) -> list[str]:
    """Moves the pending work onto a branch's tip, and describes each conflict that this leaves."""
    merging = workspace.merging
    # A person may have made the same merge meanwhile.
    is_merged = merging is not None and await repo.git.is_ancestor(merging.theirs, tip)
    return await move_onto(workspace, tip, ends_merge=is_merged)


async def _create_commit(repo: Repo, message: str, tree: Tree, parents: Sequence[str]) -> str:
    # A merge is uploaded as changes to the base branch's tree, from which it differs least.
    first, start = Tree(tree.git, parents[0]), Tree(tree.git, parents[-1])
    present = {change.sha for change in await start.changes_to(first)} if start != first else ()
    uploaded = await upload(repo, start, tree, present)
    return (await repo.git.create_commit(message, uploaded, parents)).sha


async def _advance_branch(
    repo: Repo,
    branch: str,
    build: Callable[[str | None], Awaitable[str | None]],
    intent: CommitIntent,
) -> str | None:
    """Moves the branch to a commit built on its tip, and builds again if someone pushes first."""
    sha = intent.earlier_sha
    for _ in range(ATTEMPTS):
        with _refusal_explained(branch):
            tip = await repo.git.head(branch)
            if sha and tip and await repo.git.is_ancestor(sha, tip):
                return sha
            if not (sha := await build(tip)):
                return None
            await intent.store(sha)
            if await _move_ref(repo, branch, tip, sha):
                return sha
    raise WorkspaceError(f"Others keep pushing to {branch}. Nothing is lost: try again.")


async def _move_ref(repo: Repo, branch: str, tip: str | None, sha: str) -> bool:
    """Returns False if the branch is no longer at `tip`."""
    try:
        await (repo.git.fast_forward if tip else repo.git.create_branch)(branch, sha)
    except (BranchExists, NotFastForward):
        return False
    except (Refused, NotFound) as error:
        if not isinstance(error, NoAccess) and await is_about_workflows(repo, error, tip, sha):
            raise WorkflowsRefused(branch, error) from error
        raise
    return True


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


async def catch_up(repo: Repo, workspace: Workspace, branch: str, tip: str) -> None:
    """Moves the pending work onto `tip`, and raises if it cannot be committed there."""
    if conflicts := await follow_branch(repo, workspace, tip):
        raise WorkspaceError(
            f"Nothing was committed. Someone pushed to {branch}, and your edits now lie on top of "
            f"that, with conflicts in: {escaped(short_list(conflicts))}. "
            "Settle those, and commit again."
        )
    if not workspace.has_pending_work:
        raise WorkspaceError(f"There is nothing to commit: {branch} has these changes already.")
    # If the push renamed an edited file, the edit may now be at a protected path.
    await check_committable(workspace)


@dataclass(frozen=True)
class _MergeSides:
    tip: str
    base_branch: str
    merge: PendingMerge


async def _merge_sides(
    repo: Repo, workspace: Workspace, branch: str, tip: str | None, base_branch: str
) -> _MergeSides | None:
    """The commits to merge, or None if the branch has all of its base."""
    if workspace.merging:
        raise WorkspaceError("A merge is pending already. Resolve its conflicts and commit it.")
    if workspace.edits:
        raise WorkspaceError(
            f"Commit the pending edits before merging: {short_list(workspace.edits)}."
        )
    base = await repo.git.head(base_branch)
    if tip is None or base is None:
        raise WorkspaceError(f"The branch {base_branch if tip else branch} does not exist.")
    try:
        ancestor = await repo.git.merge_base(base, tip)
    except NotFound:
        raise WorkspaceError(f"{branch} and {base_branch} have no history in common.") from None
    return None if ancestor == base else _MergeSides(tip, base_branch, PendingMerge(ancestor, base))


async def _merge_cleanly(
    git: Git, workspace: Workspace, sides: _MergeSides, *, may_resolve: bool
) -> Tree:
    merged = await sides.merge.attempt(Tree(git, sides.tip))
    if not merged.conflicts:
        return merged.tree
    paths = escaped(short_list(merged.conflicts))
    problem = f"{sides.base_branch} conflicts with this branch in {paths}."
    if not may_resolve:
        raise WorkspaceError(f"Nothing was merged: {problem} Leave that to a person.")
    try:
        conflicts = await begin_merge(workspace, sides.tip, sides.merge)
    except WorkspaceError as error:
        raise WorkspaceError(f"Nothing was merged: {problem} {error}") from error
    raise WorkspaceError(
        f"The merge is not committed yet: {problem} Everything else is merged in your files. "
        f"Resolve these, test the result, and commit it, which completes the merge: "
        f"{escaped(short_list(conflicts))}."
    )
