"""One probe for each kind of request that repocrew depends on, and the clean-up after them."""

import secrets
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from repocrew.github import (
    Annotation,
    Button,
    CheckReport,
    GitHub,
    InlineComment,
    InstalledRepository,
    Intent,
    NotFound,
    Refused,
    TreeEdit,
)
from repocrew.triggers.access import is_writer
from repocrew.workspace.objects import ObjectStores

TITLE = "A test by repocrew doctor"
TEXT = "`repocrew doctor --live` made this, and closes it again."
SCRIPT, BINARY = "repocrew-doctor.sh", "repocrew-doctor.bin"
EXECUTABLE = "100755"
OLD, NEW = "#!/bin/sh\necho one\n", "#!/bin/sh\necho two\n"
SUGGESTION = "A suggestion.\n\n```suggestion\necho three\n```"
REPORT_THIS = "Please report this"
BYTES = b"\0\xff\r\n"


class UnexpectedResult(Exception):
    """GitHub accepted a request, but the result is not what repocrew relies on."""


class NotTested(Exception):
    """The repository lacks something that the probe needs."""


def expect(condition: object, problem: str, advice: str = REPORT_THIS) -> None:
    if not condition:
        raise UnexpectedResult(f"{problem}. {advice}")


class ScratchRepository:
    """Runs the probes. Their pull request joins two new branches, so no merge can do harm."""

    def __init__(self, github: GitHub, repository: InstalledRepository, bot_login: str) -> None:
        self._github = github
        self._repository = repository
        self._bot_login = bot_login
        self._repo = github.repo(repository.installation_id, repository.id, repository.full_name)
        self._tag = secrets.token_hex(4)
        self._started = datetime.now(UTC)
        self.base_branch = f"repocrew-doctor-{self._tag}-base"
        self.head_branch = f"repocrew-doctor-{self._tag}-head"
        self._default_sha = self._base_sha = self._head_sha = self._last_author = ""
        self._pull = self._issue = self._review = self._inline_comment = 0
        self.cleanups: list[tuple[str, Callable[[], Awaitable[object]]]] = []
        """What to undo, and how. Each is added before its write, whose response may be lost."""

    async def read(self) -> str:
        branch = self._repository.default_branch
        self._default_sha = await self._repo.git.head(branch) or ""
        expect(self._default_sha, "The repository is empty", "Push a commit to it first")
        await self._repo.git.branch(branch)
        self._last_author = (await self._repo.git.commits(limit=1))[0].author_login
        await self._repo.languages()
        return f"The default branch, {branch}, can be read."

    async def roles(self) -> str:
        await self._repo.role(self._repository.full_name.partition("/")[0])
        return "People's roles can be looked up."

    async def teams(self) -> str:
        owner, _, _ = self._repository.full_name.partition("/")
        team = f"{owner}/repocrew-doctor-{self._tag}"
        is_member = await self._github.is_team_member(self._repository.installation_id, team, owner)
        expect(not is_member, "GitHub reports a member of a team that does not exist")
        return "Team membership can be looked up."

    async def branch(self) -> str:
        edits = [TreeEdit(path=SCRIPT, mode=EXECUTABLE, content=OLD)]
        self._base_sha = await self._commit(self._default_sha, edits)
        for name in (self.base_branch, self.head_branch):
            self.cleanups.append(
                (f"the branch {name}", partial(self._repo.git.delete_branch, name))
            )
            await self._repo.git.create_branch(name, self._base_sha)
        return "Branches can be created."

    async def commit(self) -> str:
        git = self._repo.git
        blob = await git.create_blob(BYTES)
        edits = [
            TreeEdit(path=SCRIPT, mode=EXECUTABLE, content=NEW),
            TreeEdit(path=BINARY, sha=blob),
        ]
        self._head_sha = await self._commit(self._base_sha, edits)
        await git.fast_forward(self.head_branch, self._head_sha)
        return "A commit can be added to a branch."

    async def signature(self) -> str:
        commit = await self._repo.git.commit(self._head_sha)
        expect(
            commit.verified,
            "GitHub did not sign the commit, so a rule that requires signatures will refuse "
            "agents' commits",
            "On Enterprise Server, switch on web commit signing",
        )
        return "GitHub signs the App's commits."

    async def mode(self) -> str:
        entries = {each.path: each for each in (await self._repo.git.tree(self._head_sha)).entries}
        is_kept = SCRIPT in entries and entries[SCRIPT].mode == EXECUTABLE
        expect(is_kept, f"{SCRIPT} is no longer executable")
        is_same = BINARY in entries and await self._repo.git.blob(entries[BINARY].sha) == BYTES
        expect(is_same, f"{BINARY} came back with other bytes")
        return "An edited script stays executable, and a binary file keeps its bytes."

    async def fetch(self) -> str:
        async def remote(renew: bool) -> tuple[str, dict[str, str]]:
            found = await self._repo.git_remote(renew=renew)
            return found.url, found.env

        with tempfile.TemporaryDirectory() as folder:
            objects = ObjectStores(Path(folder)).open(self._repo.id, remote)
            async with objects.holding(self._head_sha) as git:
                content = await git.run("cat-file", "blob", f"{self._head_sha}:{SCRIPT}")
        expect(content == NEW.encode(), "git fetched other content")
        return "git fetches a commit by its SHA, with the App's token."

    async def history(self) -> str:
        await self._repo.history.commit(self._head_sha)
        ranges = await self._repo.history.blame(self._head_sha, SCRIPT)
        is_right = [each.sha for each in ranges] == [self._base_sha, self._head_sha]
        expect(is_right, "Blame names other commits than wrote the lines")
        return "A commit's files and a file's blame can be read."

    async def pull_request(self) -> str:
        self.cleanups.append((f"the pull request from {self.head_branch}", self._close_pull))
        pull = await self._repo.pulls.create(
            TITLE, TEXT, self._intent("pull"), head=self.head_branch, base=self.base_branch
        )
        self._pull = pull.number
        return f"A pull request can be opened: {pull.html_url}"

    async def diff(self) -> str:
        pulls = self._repo.pulls
        pull = await pulls.get(self._pull)
        changes = await pulls.changes(self._pull, pull.base.sha, pull.head.sha, pull.changed_files)
        patches = {each.filename: each.patch or "" for each in changes.files}
        expect("+echo two" in patches.get(SCRIPT, ""), "The diff lacks the change")
        await pulls.commits(self._pull)
        return "Its diff and commits can be read."

    async def check(self) -> str:
        checks, intent = self._repo.checks, self._intent("check")
        working = CheckReport(title=TITLE, summary=TEXT)
        done = CheckReport(
            title=TITLE,
            summary=TEXT,
            conclusion="neutral",
            actions=(Button(identifier="doctor", label="A button", description="It does nothing"),),
            annotations=(Annotation(path=SCRIPT, line=2, message=TITLE, level="notice"),),
        )
        run = await checks.create("repocrew doctor", self._head_sha, working, intent)
        unfinished = ("a running check", partial(checks.update, run.id, _CANCELLED))
        self.cleanups.append(unfinished)
        await checks.update(run.id, done)
        self.cleanups.remove(unfinished)
        await checks.annotations(run.id)
        listed = {each.external_id: each.conclusion for each in await checks.own(self._head_sha)}
        expect(listed.get(intent.marker), "The finished check is not listed")
        return "A check run can be finished with a button and an annotation."

    async def review(self) -> str:
        reviews = self._repo.reviews
        review = await reviews.create(
            self._pull,
            self._intent("review"),
            commit_id=self._head_sha,
            event="COMMENT",
            body=TEXT,
            comments=[InlineComment(path=SCRIPT, line=2, body=SUGGESTION)],
        )
        inline = await reviews.comments(self._pull, review.id)
        is_placed = [(each.path, each.line) for each in inline] == [(SCRIPT, 2)]
        expect(is_placed, "The inline comment is not on its line")
        self._review, self._inline_comment = review.id, inline[0].id
        await reviews.update(self._pull, review.id, TITLE, marker=self._intent("review").marker)
        return "A review can carry an inline suggestion, and be edited."

    async def dismissal(self) -> str:
        # On its own pull request the App can only comment, and GitHub dismisses no such review.
        try:
            await self._repo.reviews.dismiss(self._pull, self._review, TEXT)
        except Refused as error:
            if error.status != 422:
                raise
        return "The App may ask to dismiss a review."

    async def reviewer(self) -> str:
        person = await self._writer()
        await self._repo.pulls.request_reviewers(self._pull, [person])
        return "A review can be requested."

    async def reply(self) -> str:
        reviews, parent = self._repo.reviews, self._inline_comment
        reply = await reviews.reply(self._pull, parent, TEXT, self._intent("reply"))
        expect(reply.in_reply_to_id == parent, "The reply is not in its thread")
        return "A reply lands in its thread."

    async def resolve(self) -> str:
        reviews = self._repo.reviews
        threads = {each.comment_id: each for each in await reviews.threads(self._pull)}
        thread = threads.get(self._inline_comment)
        if thread is None or thread.author.login != self._bot_login:
            raise UnexpectedResult(f"GraphQL does not list the thread as the App's. {REPORT_THIS}")
        await reviews.resolve(thread.id)
        resolved = {each.id for each in await reviews.threads(self._pull) if each.is_resolved}
        expect(thread.id in resolved, "The thread is still unresolved")
        return "The thread can be resolved."

    async def reaction(self) -> str:
        await self._repo.issues.react("review_comment", self._inline_comment)
        await self._repo.reviews.thumbs_down(self._inline_comment)
        return "Reactions can be added and read."

    async def issue(self) -> str:
        issue = await self._repo.issues.create(TITLE, TEXT, self._intent("issue"))
        self._issue = issue.number
        close = partial(self._repo.issues.update, issue.number, state="closed")
        self.cleanups.append((f"issue #{issue.number}", close))
        return f"An issue can be opened: {issue.html_url}"

    async def comment(self) -> str:
        issues, intent = self._repo.issues, self._intent("comment")
        comment = await issues.comment(self._issue, TEXT, intent)
        await issues.update_comment(comment.id, TITLE, marker=intent.marker)
        found = await issues.comment(self._issue, TEXT, replace(intent, maybe_sent=True))
        expect(found.id == comment.id, "A comment is not found by its marker")
        await issues.minimize_comment(comment.node_id)
        return "A comment can be edited, hidden, and found again after a crash."

    async def labels(self) -> str:
        issues = self._repo.issues
        if not (labels := await self._repo.labels()):
            return "Labels can be listed. The repository has none, so none was added."
        await issues.add_labels(self._issue, [labels[0].name])
        await issues.labeled_by(self._issue, labels[0].name)
        await issues.remove_label(self._issue, labels[0].name)
        return "A label can be added, traced and removed."

    async def assignee(self) -> str:
        person = await self._writer()
        issue = await self._repo.issues.add_assignees(self._issue, [person])
        is_assigned = person in (each.login for each in issue.assignees)
        expect(is_assigned, "GitHub ignored the assignee")
        return "An issue can be assigned."

    async def search(self) -> str:
        # GitHub indexes new items with a delay, so this expects no particular result.
        await self._repo.issues.search("repocrew doctor")
        return "Issues and pull requests can be searched."

    async def actions(self) -> str:
        await self._repo.actions.runs(self._default_sha)
        return "Workflow runs can be listed."

    async def statuses(self) -> str:
        await self._repo.checks.statuses(self._default_sha)
        return "Commit statuses can be read."

    async def _writer(self) -> str:
        """In a scratch repository the last commit's author is probably whoever runs this."""
        if not (self._last_author and is_writer(await self._repo.role(self._last_author))):
            raise NotTested("the last commit's author has no account with write access")
        return self._last_author

    async def _commit(self, parent: str, edits: list[TreeEdit]) -> str:
        git = self._repo.git
        tree = await git.create_tree((await git.commit(parent)).tree, edits)
        return (await git.create_commit(f"{TITLE} [skip ci]", tree, [parent])).sha

    async def _close_pull(self) -> None:
        numbers = [self._pull] if self._pull else await self._open_pulls()
        for number in numbers:
            await self._repo.pulls.update(number, state="closed")

    async def _open_pulls(self) -> list[int]:
        # If these cannot be listed, deleting the branch still closes them.
        with suppress(Refused, NotFound):
            return [each.number for each in await self._repo.pulls.for_branch(self.head_branch)]
        return []

    def _intent(self, name: str) -> Intent:
        return Intent(f"doctor-{self._tag}-{name}", maybe_sent=False, since=self._started)


_CANCELLED = CheckReport(title=TITLE, summary=TEXT, conclusion="cancelled")


@dataclass(frozen=True)
class Probe:
    name: str
    run: Callable[[ScratchRepository], Awaitable[str]]
    permission: str
    after: str = ""
    """The probe that must have passed first."""
    event: str = ""
    """The webhook event that it causes."""


PROBES = (
    Probe("read", ScratchRepository.read, "contents: read"),
    Probe("roles", ScratchRepository.roles, "metadata: read"),
    Probe("teams", ScratchRepository.teams, "members: read"),
    Probe("branch", ScratchRepository.branch, "contents: write", after="read", event="push"),
    Probe("commit", ScratchRepository.commit, "contents: write", after="branch"),
    Probe("signature", ScratchRepository.signature, "contents: read", after="commit"),
    Probe("mode", ScratchRepository.mode, "contents: read", after="commit"),
    Probe("fetch", ScratchRepository.fetch, "contents: read", after="commit"),
    Probe("history", ScratchRepository.history, "contents: read", after="commit"),
    Probe("pull", ScratchRepository.pull_request, "pull_requests: write", "commit", "pull_request"),
    Probe("diff", ScratchRepository.diff, "pull_requests: read", after="pull"),
    Probe("check", ScratchRepository.check, "checks: write", after="commit", event="check_run"),
    Probe(
        "review", ScratchRepository.review, "pull_requests: write", "pull", "pull_request_review"
    ),
    Probe("dismiss", ScratchRepository.dismissal, "pull_requests: write", after="review"),
    Probe("reviewer", ScratchRepository.reviewer, "pull_requests: write", after="pull"),
    Probe(
        "reply",
        ScratchRepository.reply,
        "pull_requests: write",
        "review",
        "pull_request_review_comment",
    ),
    Probe("resolve", ScratchRepository.resolve, "contents: write", after="review"),
    Probe("reaction", ScratchRepository.reaction, "pull_requests: write", after="review"),
    Probe("issue", ScratchRepository.issue, "issues: write", event="issues"),
    Probe(
        "comment", ScratchRepository.comment, "issues: write", after="issue", event="issue_comment"
    ),
    Probe("labels", ScratchRepository.labels, "issues: write", after="issue"),
    Probe("assignee", ScratchRepository.assignee, "issues: write", after="issue"),
    Probe("search", ScratchRepository.search, "issues: read"),
    Probe("actions", ScratchRepository.actions, "actions: read", after="read"),
    Probe("statuses", ScratchRepository.statuses, "statuses: read", after="read"),
)
