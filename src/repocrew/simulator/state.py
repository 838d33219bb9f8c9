"""What the simulated GitHub knows, apart from git objects.

The prefix `Sim` sets a class apart from the App's own model of the same thing.
"""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase

from repocrew.simulator.diffs import Diff
from repocrew.simulator.errors import Json
from repocrew.simulator.git import BareRepository, Signature, timestamp


def now() -> str:
    return timestamp(time.time())


class Role(IntEnum):
    NONE = 0
    READ = 1
    TRIAGE = 2
    WRITE = 3
    MAINTAIN = 4
    ADMIN = 5


@dataclass(eq=False, kw_only=True)
class Entity:
    id: int
    created_at: str = field(default_factory=now)
    updated_at: str = field(default_factory=now)

    @property
    def node_id(self) -> str:
        return f"{type(self).__name__.removeprefix('Sim')}_{self.id}"

    def touch(self) -> None:
        self.updated_at = now()


@dataclass(eq=False, kw_only=True)
class Account(Entity):
    site: str
    login: str
    type: str
    members: dict[Account, str] = field(default_factory=dict)
    teams: dict[str, Team] = field(default_factory=dict)
    installation: SimInstallation | None = None

    def is_administered_by(self, person: Account | None) -> bool:
        return person is not None and (person is self or self.members.get(person) == "admin")

    def signature(self) -> Signature:
        return Signature(self.login, f"{self.id}+{self.login}@users.noreply.github.com", now())


@dataclass(eq=False, kw_only=True)
class Team(Entity):
    organization: Account
    name: str
    slug: str
    members: dict[Account, str]


@dataclass(eq=False, kw_only=True)
class SimInstallation(Entity):
    account: Account
    repos: dict[int, SimRepo] = field(default_factory=dict)
    requests: int = 0


@dataclass(eq=False, kw_only=True)
class Token:
    installation: SimInstallation
    permissions: dict[str, str]
    repo_ids: set[int] | None
    expires: float

    def covers(self, repo: SimRepo) -> bool:
        is_in_scope = self.repo_ids is None or repo.id in self.repo_ids
        return is_in_scope and repo.id in self.installation.repos


@dataclass(eq=False, kw_only=True)
class Ruleset(Entity):
    include: list[str]
    exclude: list[str]
    rules: set[str]

    def covers(self, ref: str, default_branch: str) -> bool:
        special = {"~ALL": "refs/heads/*", "~DEFAULT_BRANCH": f"refs/heads/{default_branch}"}

        def matches(patterns: list[str]) -> bool:
            return any(fnmatchcase(ref, special.get(each, each)) for each in patterns)

        return matches(self.include) and not matches(self.exclude)


@dataclass(eq=False, kw_only=True)
class SimRepo(Entity):
    owner: Account
    name: str
    git: BareRepository
    private: bool = False
    description: str | None = None
    default_branch: str = "main"
    parent: SimRepo | None = None
    forks: dict[Account, SimRepo] = field(default_factory=dict)
    collaborators: dict[Account, Role] = field(default_factory=dict)
    teams: dict[Team, Role] = field(default_factory=dict)
    refs: dict[str, str] = field(default_factory=dict)
    refs_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    pushers: dict[str, Account] = field(default_factory=dict)
    # Protected branches, and whether each binds admins too.
    protected: dict[str, bool] = field(default_factory=dict)
    rulesets: list[Ruleset] = field(default_factory=list)
    labels: dict[str, SimLabel] = field(default_factory=dict)
    issues: dict[int, SimIssue] = field(default_factory=dict)
    # Pull requests by the branch of this repository that is their head, or their base.
    pulls_from: dict[str, list[SimPull]] = field(default_factory=dict)
    pulls_into: dict[str, list[SimPull]] = field(default_factory=dict)
    check_runs: dict[str, list[SimCheckRun]] = field(default_factory=dict)
    # By commit, the latest status of each context.
    statuses: dict[str, dict[str, CommitStatus]] = field(default_factory=dict)
    releases: list[SimRelease] = field(default_factory=list)
    workflow_runs: list[SimWorkflowRun] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.owner.site}/api/v3/repos/{self.full_name}"

    @property
    def html_url(self) -> str:
        return f"{self.owner.site}/{self.full_name}"

    @property
    def installation(self) -> SimInstallation | None:
        installation = self.owner.installation
        return installation if installation and self.id in installation.repos else None

    def branch(self, name: str) -> str | None:
        return self.refs.get(f"refs/heads/{name}")

    def granted_role(self, person: Account) -> Role:
        """Returns the role that was granted, ignoring that anyone may read a public repository."""
        if self.owner.is_administered_by(person):
            return Role.ADMIN
        return max(
            self.collaborators.get(person, Role.NONE),
            Role.READ if person in self.owner.members else Role.NONE,
            *(role for team, role in self.teams.items() if person in team.members),
        )

    def role(self, person: Account | None) -> Role:
        granted = self.granted_role(person) if person else Role.NONE
        return max(granted, Role.NONE if self.private else Role.READ)

    def rules_for(self, ref: str) -> set[str]:
        covering = (each for each in self.rulesets if each.covers(ref, self.default_branch))
        return {rule for ruleset in covering for rule in ruleset.rules}

    def is_protected(self, branch: str) -> bool:
        return branch in self.protected or bool(self.rules_for(f"refs/heads/{branch}"))

    def locked_branches(self, person: Account) -> list[str]:
        """The protected branches that this person may not push to."""
        admin = self.role(person) is Role.ADMIN
        return [name for name, binds_admins in self.protected.items() if binds_admins or not admin]

    def open_pulls_at(self, sha: str) -> list[SimPull]:
        """Leaves out pull requests from forks, since GitHub links no run to them."""
        return [
            pull
            for pulls in self.pulls_from.values()
            for pull in pulls
            if pull.comparison.head_sha == sha and pull.repo is self and pull.state == "open"
        ]

    async def resolve(self, ref: str) -> str | None:
        """The commit that a branch, tag, full ref or SHA names."""
        name = self.default_branch if ref == "HEAD" else ref
        for prefix in ("refs/heads/", "refs/tags/", "refs/", ""):
            if sha := self.refs.get(prefix + name):
                is_tag = (prefix + name).startswith("refs/tags/")
                return await self.git.find(sha, "commit") if is_tag else sha
        return await self.git.find(ref, "commit")


@dataclass(eq=False, kw_only=True)
class SimLabel(Entity):
    name: str
    color: str = "ededed"
    description: str = ""


@dataclass(eq=False, kw_only=True)
class LabelEvent(Entity):
    action: str
    actor: Account
    label: SimLabel


@dataclass(eq=False, kw_only=True)
class Reaction(Entity):
    user: Account
    content: str


@dataclass(eq=False, kw_only=True)
class AuthoredEntity(Entity):
    """An issue, a pull request, a review or a comment."""

    repo: SimRepo
    user: Account
    body: str | None
    reactions: list[Reaction] = field(default_factory=list)
    minimized_reason: str | None = None


@dataclass(eq=False, kw_only=True)
class SimIssue(AuthoredEntity):
    number: int
    title: str
    state: str = "open"
    state_reason: str | None = None
    closed_at: str | None = None
    labels: list[SimLabel] = field(default_factory=list)
    label_events: list[LabelEvent] = field(default_factory=list)
    assignees: list[Account] = field(default_factory=list)
    comments: list[IssueComment] = field(default_factory=list)

    @property
    def html_url(self) -> str:
        kind = "pull" if isinstance(self, SimPull) else "issues"
        return f"{self.repo.html_url}/{kind}/{self.number}"


@dataclass(eq=False, kw_only=True)
class IssueComment(AuthoredEntity):
    issue: SimIssue


@dataclass(frozen=True)
class PullComparison:
    """What a pull request changes, at one head commit."""

    base_sha: str
    head_sha: str
    merge_base: str
    commits: int
    diff: Diff


@dataclass(eq=False, kw_only=True)
class SimPull(SimIssue):
    base_ref: str
    head_repo: SimRepo
    head_ref: str
    comparison: PullComparison
    draft: bool
    maintainer_can_modify: bool
    merged_by: Account | None = None
    merge_commit_sha: str | None = None
    requested_reviewers: list[Account] = field(default_factory=list)
    requested_teams: list[Team] = field(default_factory=list)
    reviews: list[SimReview] = field(default_factory=list)
    review_comments: list[SimReviewComment] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pulls/{self.number}"


@dataclass(eq=False, kw_only=True)
class SimReview(AuthoredEntity):
    pull: SimPull
    state: str
    commit_id: str


@dataclass(frozen=True)
class CommentAnchor:
    """A review comment's place in the diff at one commit. Without a line, it is on the file."""

    commit_id: str
    path: str
    line: int | None = None
    side: str = "RIGHT"
    start_line: int | None = None
    start_side: str | None = None
    position: int = 1
    diff_hunk: str = ""


@dataclass(eq=False, kw_only=True)
class SimThread(Entity):
    """`current` is None once the thread is outdated."""

    pull: SimPull
    original: CommentAnchor
    current: CommentAnchor | None
    resolved_by: Account | None = None
    comments: list[SimReviewComment] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class SimReviewComment(AuthoredEntity):
    review: SimReview
    thread: SimThread


@dataclass(eq=False, kw_only=True)
class SimCheckRun(Entity):
    repo: SimRepo
    app: Json
    suite_id: int
    name: str
    head_sha: str
    pulls: list[SimPull]
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str | None = None
    started_at: str = field(default_factory=now)
    completed_at: str | None = None
    output: Json = field(default_factory=dict)
    annotations: list[Json] = field(default_factory=list)
    actions: list[Json] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class CommitStatus(Entity):
    repo: SimRepo
    sha: str
    creator: Account
    state: str
    context: str
    description: str | None
    target_url: str | None


@dataclass(eq=False, kw_only=True)
class SimRelease(Entity):
    repo: SimRepo
    author: Account
    tag_name: str
    target_commitish: str
    name: str | None
    body: str | None
    draft: bool
    prerelease: bool


@dataclass(eq=False, kw_only=True)
class WorkflowJob:
    """As on GitHub, a job is also a check run, whose id it shares."""

    check: SimCheckRun
    step: str
    log: str


@dataclass(eq=False, kw_only=True)
class SimWorkflowRun(Entity):
    """A finished run."""

    repo: SimRepo
    number: int
    name: str
    head_sha: str
    jobs: list[WorkflowJob]
    conclusion: str
    head_repo: SimRepo
    head_branch: str
    head_commit: Json
    actor: Account
    pulls: list[SimPull]
    event: str = ""
