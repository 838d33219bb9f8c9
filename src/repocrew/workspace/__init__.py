"""A commit plus pending edits: reading, changing and committing it, and running commands on it."""

from repocrew.workspace.commands import CommandFolder, CommandResult
from repocrew.workspace.commits import (
    Remember,
    check_committable,
    commit,
    merge_base,
    preview_merge,
)
from repocrew.workspace.comparing import changed_files, with_patch
from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.mirror import lay_out_commit
from repocrew.workspace.objects import Objects, ObjectStores, Remote
from repocrew.workspace.patches import ChangedFile, Side
from repocrew.workspace.pull_diff import Anchor, DiffPage, PullDiff
from repocrew.workspace.workspace import Workspace

__all__ = [
    "Anchor",
    "ChangedFile",
    "CommandFolder",
    "CommandResult",
    "DiffPage",
    "Edit",
    "ObjectStores",
    "Objects",
    "PullDiff",
    "Remember",
    "Remote",
    "Side",
    "Workspace",
    "WorkspaceError",
    "changed_files",
    "check_committable",
    "commit",
    "lay_out_commit",
    "merge_base",
    "preview_merge",
    "with_patch",
]
