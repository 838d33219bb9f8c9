"""Closes and reopens items, and keeps pull requests up to date with their branches."""

import re

from repocrew.simulator import anchors
from repocrew.simulator.errors import invalid
from repocrew.simulator.events import Events
from repocrew.simulator.state import PullComparison, SimIssue, SimPull, SimRepo, now

CLOSING_WORDS = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})", re.I)


async def compare(repo: SimRepo, base_sha: str, head_sha: str) -> PullComparison | None:
    """None if the two commits have no history in common."""
    merge_base = await repo.git.merge_base(base_sha, head_sha)
    if merge_base is None:
        return None
    commits = await repo.git.between(base_sha, head_sha)
    diff = await repo.git.diff(merge_base, head_sha)
    return PullComparison(base_sha, head_sha, merge_base, len(commits), diff)


async def publish_head(pull: SimPull) -> None:
    ref, sha = f"refs/pull/{pull.number}/head", pull.comparison.head_sha
    await pull.repo.git.run("update-ref", ref, sha)
    pull.repo.refs[ref] = sha


async def sync_with_branches(pull: SimPull) -> bool:
    """Updates a pull request from its branches. Returns False if they cannot form one any more."""
    base, head = pull.repo.branch(pull.base_ref), pull.head_repo.branch(pull.head_ref)
    comparison = await compare(pull.repo, base, head) if base and head else None
    if comparison is None:
        return False
    pull.comparison = comparison
    await publish_head(pull)
    for thread in {comment.thread for comment in pull.review_comments}:
        thread.current = thread.current and await anchors.follow(pull, thread.current)
    return True


def close(events: Events, issue: SimIssue, reason: str | None = None) -> None:
    if issue.state == "open":
        issue.state, issue.closed_at = "closed", now()
        issue.state_reason = None if isinstance(issue, SimPull) else reason or "completed"
        events.item("closed", issue)


def close_as_merged(events: Events, pull: SimPull, sha: str) -> None:
    pull.merged_by, pull.merge_commit_sha = events.sender, sha
    close(events, pull)
    if pull.base_ref == pull.repo.default_branch:
        for number in CLOSING_WORDS.findall(pull.body or ""):
            issue = pull.repo.issues.get(int(number))
            if issue and not isinstance(issue, SimPull):
                close(events, issue)


async def set_state(events: Events, issue: SimIssue, state: str, reason: str | None = None) -> None:
    if state == "closed":
        close(events, issue, reason)
    elif issue.state == "closed":
        if isinstance(issue, SimPull) and (issue.merged_by or not await sync_with_branches(issue)):
            raise invalid("PullRequest", "state", "state cannot be changed")
        issue.state, issue.closed_at = "open", None
        issue.state_reason = None if isinstance(issue, SimPull) else "reopened"
        events.item("reopened", issue)


async def follow_branch(events: Events, repo: SimRepo, branch: str) -> None:
    """Updates the pull requests from and into a branch that was moved or deleted."""
    for pull in [pull for pull in repo.pulls_from.get(branch, []) if pull.state == "open"]:
        before = pull.comparison.head_sha
        if await sync_with_branches(pull):
            events.item("synchronize", pull, before=before, after=pull.comparison.head_sha)
        else:
            close(events, pull)
    tip = repo.branch(branch)
    waiting = [pull for pull in repo.pulls_into.get(branch, []) if pull.state == "open"]
    if tip is None:
        for pull in waiting:
            close(events, pull)
    elif waiting:
        history = set((await repo.git.query("rev-list", tip)).decode().split())
        for pull in waiting:
            if pull.comparison.commits and pull.comparison.head_sha in history:
                close_as_merged(events, pull, tip)
