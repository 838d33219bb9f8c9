"""Three-way merges, done by git in the object store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from repocrew.workspace.display import is_binary
from repocrew.workspace.edits import DELETED, LINK, SUBMODULE, Edit
from repocrew.workspace.tree import Change, Tree, contents, decode_path
from repocrew.workspace.workspace import Workspace

OUR_MARKER = b"<<<<<<< your edits"
THEIR_MARKER = b">>>>>>> the branch"


@dataclass(frozen=True)
class Merge:
    tree: Tree
    conflicts: Mapping[str, frozenset[int]]
    """The versions of each file that could not be merged: 1 the ancestor's, 2 ours, 3 theirs."""
    ours: str
    theirs: str


async def merge(ancestor: Tree, ours: Tree, theirs: Tree) -> Merge:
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
    return Merge(Tree(ancestor.git, sha), dict(versions), our_side, their_side)


async def move_onto(workspace: Workspace, commit: str) -> list[str]:
    """Puts the pending edits on another commit, and describes each conflict that this leaves."""
    if not workspace.edits or workspace.base == commit:
        workspace.base = commit
        return []
    async with workspace.objects.holding(workspace.base, commit) as git:
        base, new_base = Tree.of(git, workspace.base), Tree(git, commit)
        merged = await merge(base, await base.with_edits(workspace.edits), new_base)
        edits = await edits_for(new_base, await new_base.changes_to(merged.tree))
    for path in merged.conflicts.keys() & edits.keys():
        edits[path] = _relabelled(edits[path], merged)
    workspace.base, workspace.edits = commit, edits
    return [
        f"{path} ({_advice(versions, edits.get(path))})"
        for path, versions in merged.conflicts.items()
    ]


async def edits_for(tree: Tree, changes: Iterable[Change]) -> dict[str, Edit]:
    changes = [change for change in changes if change.mode != SUBMODULE]
    blobs = await contents(tree.git, [change.sha for change in changes if change.mode])
    return {c.path: Edit(blobs[c.sha], c.mode) if c.mode else DELETED for c in changes}


def has_markers(edit: Edit) -> bool:
    text = b"\n" + (edit.content or b"")
    return b"\n" + OUR_MARKER in text or b"\n" + THEIR_MARKER in text


def _relabelled(edit: Edit, merged: Merge) -> Edit:
    if edit.content is None:
        return edit
    content = edit.content.replace(f"<<<<<<< {merged.ours}".encode(), OUR_MARKER)
    return Edit(content.replace(f">>>>>>> {merged.theirs}".encode(), THEIR_MARKER), edit.mode)


def _advice(versions: frozenset[int], edit: Edit | None) -> str:
    if edit and has_markers(edit):
        return "both changed the same lines: resolve the conflict markers"
    if versions == {1, 3}:
        return "you deleted it and they changed it: theirs is kept, unless you delete it again"
    if versions == {1, 2}:
        return "they deleted it and you changed it: yours is kept, unless you delete it"
    if versions >= {2, 3} and edit and (edit.mode == LINK or is_binary(edit.content or b"")):
        return "both changed it, and it is not text: yours would replace theirs"
    return "its name or mode clashes with their change: check the pending edits"
