"""Events, parsed from deliveries. Sessions store these, so a new field needs a default."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

EventKind = Literal[
    "opened",
    "reopened",
    "synchronize",
    "ready_for_review",
    "closed",
    "retargeted",
    "labeled",
    "assigned",
    "review_requested",
    "posted",
    "edited",
    "workflow_failed",
    "button",
    "rerun",
    "rerun_all",
    "merge_group",
    "shared_agents_changed",
    "manual",
    "pushed",
    "scheduled",
    "release_published",
]

_ANCHORS = {
    "comment": "issuecomment-",
    "review": "pullrequestreview-",
    "review_comment": "discussion_r",
}


class Repository(BaseModel, frozen=True):
    id: int
    full_name: str
    installation_id: int
    default_branch: str
    private: bool = False

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0].lower()


class Pull(BaseModel, frozen=True):
    head_ref: str
    head_sha: str
    base_ref: str
    base_sha: str
    draft: bool = False
    from_fork: bool = False
    changed_files: int = 0
    merged: bool = False


class Item(BaseModel, frozen=True):
    """An issue or pull request as it stood when the event happened."""

    number: int
    is_pull: bool
    title: str
    body: str
    author: str
    open: bool = True
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    # The logins and `org/team` names whose review is requested.
    reviewers: tuple[str, ...] = ()
    # Comment deliveries leave this out; dispatch fills it in before a session starts.
    pull: Pull | None = None

    @property
    def noun(self) -> str:
        return "pull request" if self.is_pull else "issue"

    def has_label(self, name: str) -> bool:
        return name.casefold() in {label.casefold() for label in self.labels}


class Post(BaseModel, frozen=True):
    """The text that an event brings."""

    kind: Literal["issue", "comment", "review", "review_comment"]
    id: int
    body: str
    body_before_edit: str = ""
    review_id: int | None = None
    review_state: str = ""
    # The first comment of the review thread, which replies must name.
    thread_id: int | None = None


class WorkflowRun(BaseModel, frozen=True):
    id: int
    name: str
    head_branch: str
    head_sha: str
    # The workflow's file.
    path: str = ""
    # What started the run, such as `push`.
    event: str | None = None


class Release(BaseModel, frozen=True):
    tag: str
    name: str = ""
    body: str = ""
    prerelease: bool = False


class Event(BaseModel, frozen=True):
    kind: EventKind
    actor: str
    at: datetime
    repository: Repository
    item: Item | None = None
    post: Post | None = None
    # The label, assignee, reviewer, button, branch or scheduled agent that the event is about.
    subject: str = ""
    run: WorkflowRun | None = None
    release: Release | None = None
    # The `external_id` of the check run whose button was pressed.
    check_key: str = ""
    # The commit whose checks are asked for, by "Re-run all checks" or by a merge queue.
    check_sha: str = ""

    @property
    def by_bot(self) -> bool:
        return self.actor.endswith("[bot]")

    @property
    def is_unattended(self) -> bool:
        """Whether the event starts agents with no item, and so with nobody watching."""
        kinds = {"scheduled", "release_published", "workflow_failed"}
        return self.item is None and self.kind in kinds

    @property
    def action(self) -> str:
        """The event as a type of the `pull_request` trigger, where a merge is not `closed`."""
        return "merged" if self.kind == "closed" and self.pull and self.pull.merged else self.kind

    @property
    def number(self) -> int | None:
        return self.item.number if self.item else None

    @property
    def pull(self) -> Pull | None:
        return self.item.pull if self.item else None

    def url(self, github_url: str) -> str | None:
        """The address of its comment or review, or else of its issue or pull request."""
        if self.item is None:
            return None
        section = "pull" if self.item.is_pull else "issues"
        page = f"{github_url}/{self.repository.full_name}/{section}/{self.item.number}"
        if self.post and self.post.kind in _ANCHORS:
            return f"{page}#{_ANCHORS[self.post.kind]}{self.post.id}"
        return page


class AccessChange(BaseModel, frozen=True):
    """The App gained or lost repositories."""

    installation_id: int
    owner: str
    uninstalled: bool = False
    removed_repositories: tuple[int, ...] = ()
    # The App was installed, or its suspension was lifted.
    installed: bool = False
    # These are full names, since the delivery says too little to describe a repository.
    added_repositories: tuple[str, ...] = ()
