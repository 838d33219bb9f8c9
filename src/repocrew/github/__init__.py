"""Everything that talks to GitHub. Start at `GitHub`, which hands out a `Repo`."""

from repocrew.github.actions import Job, WorkflowRun
from repocrew.github.app import Delivery, GitHub, Installation, InstalledRepository
from repocrew.github.checks import Annotation, Button, CheckReport, CheckRun, Conclusion
from repocrew.github.errors import (
    AnswerLost,
    BranchExists,
    GitHubError,
    HeadMoved,
    NoAccess,
    NotFastForward,
    NotFound,
    Refused,
    Unavailable,
)
from repocrew.github.git import (
    Branch,
    ChangedFile,
    Commit,
    CommitSummary,
    Comparison,
    Tree,
    TreeEdit,
    TreeEntry,
)
from repocrew.github.issues import Comment, Issue, Item
from repocrew.github.manifest import Registration, convert_manifest
from repocrew.github.markers import Intent, marker_of, with_marker, without_marker
from repocrew.github.models import Identity, Post, Repository, User
from repocrew.github.pacing import Patience
from repocrew.github.pulls import Changes, Pull
from repocrew.github.repo import ROLES, GitRemote, Label, Repo, Role
from repocrew.github.reviews import InlineComment, Review, ReviewComment, ReviewEvent, Thread
from repocrew.github.urls import Urls
from repocrew.github.webhooks import BadPayload, decode_payload, verify_signature

__all__ = [
    "ROLES",
    "Annotation",
    "AnswerLost",
    "BadPayload",
    "Branch",
    "BranchExists",
    "Button",
    "ChangedFile",
    "Changes",
    "CheckReport",
    "CheckRun",
    "Comment",
    "Commit",
    "CommitSummary",
    "Comparison",
    "Conclusion",
    "Delivery",
    "GitHub",
    "GitHubError",
    "GitRemote",
    "HeadMoved",
    "Identity",
    "InlineComment",
    "Installation",
    "InstalledRepository",
    "Intent",
    "Issue",
    "Item",
    "Job",
    "Label",
    "NoAccess",
    "NotFastForward",
    "NotFound",
    "Patience",
    "Post",
    "Pull",
    "Refused",
    "Registration",
    "Repo",
    "Repository",
    "Review",
    "ReviewComment",
    "ReviewEvent",
    "Role",
    "Thread",
    "Tree",
    "TreeEdit",
    "TreeEntry",
    "Unavailable",
    "Urls",
    "User",
    "WorkflowRun",
    "convert_manifest",
    "decode_payload",
    "marker_of",
    "verify_signature",
    "with_marker",
    "without_marker",
]
