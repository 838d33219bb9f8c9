"""Three-way merges, done by git in the object store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from repocrew.workspace.edits import DELETED, SUBMODULE, Edit
from repocrew.workspace.tree import Tree, TreeChange, contents, decode_path

# git's numbers for the versions of a conflicted file.
ANCESTOR, OURS, THEIRS = 1, 2, 3


class ConflictMarkers(NamedTuple):
    """The lines that open and close a conflict."""

    ours: bytes
    theirs: bytes


@dataclass(frozen=True)
class MergeResult:
    tree: Tree
    conflicts: Mapping[str, frozenset[int]]
    """For each file that could not be merged, which of its versions exist."""
    markers: ConflictMarkers
    """The markers that git wrote. Their labels are commits that exist only in our store."""

    def relabelled(self, edit: Edit, markers: ConflictMarkers) -> Edit:
        if edit.content is None:
            return edit
        content = edit.content.replace(self.markers.ours, markers.ours)
        return Edit(content.replace(self.markers.theirs, markers.theirs), edit.mode)


async def merge(ancestor: Tree, ours: Tree, theirs: Tree) -> MergeResult:
    # The store is shallow, so git is given the ancestry in three commits made for the purpose.
    root = await ancestor.as_commit()
    our_side, their_side = await ours.as_commit(root), await theirs.as_commit(root)
    output = await ancestor.git.run(
        "merge-tree", "--write-tree", "--no-messages", "-z", our_side, their_side, ok=(0, 1)
    )
    sha, *unmerged = filter(None, decode_path(output).split("\0"))
    versions = defaultdict[str, frozenset[int]](frozenset)
    for record in unmerged:
        facts, _, path = record.partition("\t")
        versions[path] |= {int(facts[-1])}
    markers = ConflictMarkers(f"<<<<<<< {our_side}".encode(), f">>>>>>> {their_side}".encode())
    return MergeResult(Tree(ancestor.git, sha), dict(versions), markers)


class PendingMerge(NamedTuple):
    """A merge that the next commit completes. Its first parent is the workspace's base."""

    ancestor: str
    theirs: str

    async def attempt(self, ours: Tree) -> MergeResult:
        return await merge(Tree(ours.git, self.ancestor), ours, Tree(ours.git, self.theirs))

    async def clean_part(self, ours: Tree) -> Tree:
        """Everything that merges cleanly, with each conflicted file as it is in `ours`.

        Pending edits apply to this tree, so their limits and the protected paths apply to what the
        agent writes, and not to what the other side brings.
        """
        key = f"{self.ancestor}-{self.theirs}"
        if cached := ours.cached(key):
            return cached
        merged = await self.attempt(ours)
        undone = [c for c in await merged.tree.changes_to(ours) if c.path in merged.conflicts]
        whole = Tree(ours.git, await merged.tree.as_commit())
        tree = await whole.with_edits(await edits_for(ours, undone))
        return ours.cache(key, tree.sha)


async def edits_for(tree: Tree, changes: Iterable[TreeChange]) -> dict[str, Edit]:
    changes = [change for change in changes if change.mode != SUBMODULE]
    blobs = await contents(tree.git, [change.sha for change in changes if change.mode])
    return {c.path: Edit(blobs[c.sha], c.mode) if c.mode else DELETED for c in changes}
