"""Everything that talks to GitHub. Start at `GitHub`, which hands out a `Repo`."""

from repocrew.github.actions import ActionsRun, Job
from repocrew.github.app import DeliveryAttempt, GitHub, Installation, InstalledRepository
from repocrew.github.checks import Annotation, Button, CheckReport, CheckRun, Conclusion
from repocrew.github.errors import (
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
    Commit,
    CommitSummary,
    Comparison,
    DiffEntry,
    GitTree,
    TreeEdit,
)
from repocrew.github.issues import Comment, Issue, IssueOrPull
from repocrew.github.manifest import Registration, convert_manifest
from repocrew.github.markers import Intent, marker_of, with_marker, without_marker
from repocrew.github.models import AuthoredText, Identity, RepositoryInfo, User
from repocrew.github.pacing import RetryPolicy
from repocrew.github.pulls import Changes, PullRequest
from repocrew.github.repo import ROLES, Label, Repo, Role
from repocrew.github.reviews import InlineComment, Review, ReviewComment, ReviewEvent, Thread
from repocrew.github.urls import Urls
from repocrew.github.webhooks import BadPayload, read_event, verify_signature
from repocrew.github.write_limiter import optional_writes

__all__ = [
    "ROLES",
    "ActionsRun",
    "Annotation",
    "AuthoredText",
    "BadPayload",
    "Branch",
    "BranchExists",
    "Button",
    "Changes",
    "CheckReport",
    "CheckRun",
    "Comment",
    "Commit",
    "CommitSummary",
    "Comparison",
    "Conclusion",
    "DeliveryAttempt",
    "DiffEntry",
    "GitHub",
    "GitHubError",
    "GitTree",
    "HeadMoved",
    "Identity",
    "InlineComment",
    "Installation",
    "InstalledRepository",
    "Intent",
    "Issue",
    "IssueOrPull",
    "Job",
    "Label",
    "NoAccess",
    "NotFastForward",
    "NotFound",
    "PullRequest",
    "Refused",
    "Registration",
    "Repo",
    "RepositoryInfo",
    "RetryPolicy",
    "Review",
    "ReviewComment",
    "ReviewEvent",
    "Role",
    "Thread",
    "TreeEdit",
    "Unavailable",
    "Urls",
    "User",
    "convert_manifest",
    "marker_of",
    "optional_writes",
    "read_event",
    "verify_signature",
    "with_marker",
    "without_marker",
]
