"""Sends the webhook deliveries that each action causes."""

from dataclasses import dataclass
from typing import Any

from repocrew.simulator.errors import Json
from repocrew.simulator.hub import Hub
from repocrew.simulator.serializers import accounts, checks, issues, pulls, repos
from repocrew.simulator.state import (
    Account,
    IssueComment,
    SimCheckRun,
    SimInstallation,
    SimIssue,
    SimPull,
    SimRepo,
    SimReview,
    SimReviewComment,
    SimThread,
)


def apply_edits(record: object, edits: Json) -> Json:
    """Applies edits, and returns those that made a difference as a payload's `changes`."""
    former = {name: getattr(record, name) for name in edits}
    vars(record).update(edits)
    return {name: {"from": old or ""} for name, old in former.items() if old != edits[name]}


@dataclass(frozen=True)
class Events:
    """Sends deliveries for what `sender` did."""

    hub: Hub
    sender: Account

    def send(self, event: str, repo: SimRepo, **payload: Any) -> None:
        if (installation := repo.installation) and event in self.hub.app.events:
            payload["repository"] = repos.repository(repo)
            payload["installation"] = accounts.identity(installation)
            if repo.owner.type == "Organization":
                payload["organization"] = accounts.organization(repo.owner)
            self.hub.webhooks.send(event, payload | {"sender": accounts.user(self.sender)})

    def installation(self, event: str, installation: SimInstallation, **payload: Any) -> None:
        payload["installation"] = accounts.installation(self.hub, installation)
        self.hub.webhooks.send(event, payload | {"sender": accounts.user(self.sender)})

    def item(self, action: str, issue: SimIssue, **more: Any) -> None:
        issue.touch()
        if isinstance(issue, SimPull):
            more |= {"number": issue.number, "pull_request": pulls.pull(issue)}
            self.send("pull_request", issue.repo, action=action, **more)
        else:
            self.send("issues", issue.repo, action=action, issue=issues.issue(issue), **more)

    def comment(self, action: str, comment: IssueComment, **more: Any) -> None:
        comment.issue.touch()
        more |= {"issue": issues.issue(comment.issue), "comment": issues.comment(comment)}
        self.send("issue_comment", comment.repo, action=action, **more)

    def review(self, action: str, review: SimReview, **more: Any) -> None:
        data = pulls.review(review) | {"state": review.state.lower(), "body": review.body or None}
        self._on_pull("pull_request_review", action, review.pull, review=data, **more)

    def review_comment(self, action: str, comment: SimReviewComment, **more: Any) -> None:
        more["comment"] = pulls.review_comment(comment)
        self._on_pull("pull_request_review_comment", action, comment.thread.pull, **more)

    def thread(self, action: str, thread: SimThread) -> None:
        comments = [pulls.review_comment(comment) for comment in thread.comments]
        data = {"node_id": thread.node_id, "comments": comments}
        self._on_pull("pull_request_review_thread", action, thread.pull, thread=data)

    def check_run(self, action: str, run: SimCheckRun, **more: Any) -> None:
        self.send("check_run", run.repo, action=action, check_run=checks.check_run(run), **more)

    def _on_pull(self, event: str, action: str, pull: SimPull, **more: Any) -> None:
        pull.touch()
        self.send(event, pull.repo, action=action, pull_request=pulls.simple_pull(pull), **more)
