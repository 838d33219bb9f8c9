"""Issues and pull requests closing and reopening; pull requests following their branches."""

import re

from repocrew.simulator import anchors
from repocrew.simulator.errors import invalid
from repocrew.simulator.events import Events
from repocrew.simulator.state import Issue, Proposal, Pull, Repo, now

CLOSING_WORDS = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})", re.I)


async def propose(repo: Repo, base_sha: str, head_sha: str) -> Proposal | None:
    """None if the two commits have no history in common."""
    merge_base = await repo.git.merge_base(base_sha, head_sha)
    if merge_base is None:
        return None
    commits = await repo.git.between(base_sha, head_sha)
    diff = await repo.git.diff(merge_base, head_sha)
    return Proposal(base_sha, head_sha, merge_base, len(commits), diff)


async def publish_head(pull: Pull) -> None:
    ref, sha = f"refs/pull/{pull.number}/head", pull.proposal.head_sha
    await pull.repo.git.run("update-ref", ref, sha)
    pull.repo.refs[ref] = sha


async def catch_up(pull: Pull) -> bool:
    """Updates a pull request from its branches. Returns False if they cannot form one any more."""
    base, head = pull.repo.branch(pull.base_ref), pull.head_repo.branch(pull.head_ref)
    proposal = await propose(pull.repo, base, head) if base and head else None
    if proposal is None:
        return False
    pull.proposal = proposal
    await publish_head(pull)
    for thread in {comment.thread for comment in pull.review_comments}:
        thread.current = thread.current and await anchors.follow(pull, thread.current)
    return True


def close(events: Events, issue: Issue, reason: str | None = None) -> None:
    if issue.state == "open":
        issue.state, issue.closed_at = "closed", now()
        issue.state_reason = None if isinstance(issue, Pull) else reason or "completed"
        events.item("closed", issue)


def close_as_merged(events: Events, pull: Pull, sha: str) -> None:
    pull.merged_by, pull.merge_commit_sha = events.sender, sha
    close(events, pull)
    if pull.base_ref == pull.repo.default_branch:
        for number in CLOSING_WORDS.findall(pull.body or ""):
            issue = pull.repo.issues.get(int(number))
            if issue and not isinstance(issue, Pull):
                close(events, issue)


async def set_state(events: Events, issue: Issue, state: str, reason: str | None = None) -> None:
    if state == "closed":
        close(events, issue, reason)
    elif issue.state == "closed":
        if isinstance(issue, Pull) and (issue.merged_by or not await catch_up(issue)):
            raise invalid("PullRequest", "state", "state cannot be changed")
        issue.state, issue.closed_at = "open", None
        issue.state_reason = None if isinstance(issue, Pull) else "reopened"
        events.item("reopened", issue)


async def follow_branch(events: Events, repo: Repo, branch: str) -> None:
    """What a branch that moved or vanished does to the pull requests from it and into it."""
    for pull in [pull for pull in repo.pulls_from.get(branch, []) if pull.state == "open"]:
        before = pull.proposal.head_sha
        if await catch_up(pull):
            events.item("synchronize", pull, before=before, after=pull.proposal.head_sha)
        else:
            close(events, pull)
    tip, waiting = repo.branch(branch), repo.pulls_into.get(branch, [])
    waiting = [pull for pull in waiting if pull.state == "open"]
    if tip is None:
        for pull in waiting:
            close(events, pull)
    elif waiting:
        history = set((await repo.git.query("rev-list", tip)).decode().split())
        for pull in waiting:
            if pull.proposal.commits and pull.proposal.head_sha in history:
                close_as_merged(events, pull, tip)
