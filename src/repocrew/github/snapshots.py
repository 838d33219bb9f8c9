"""Turns what the API returns into the snapshots that events and sessions store."""

from repocrew.github.issues import Issue
from repocrew.github.pulls import PullRequest
from repocrew.triggers.events import Item, Pull


def pull_of(fetched: PullRequest) -> Pull:
    return Pull(
        head_ref=fetched.head.ref,
        head_sha=fetched.head.sha,
        base_ref=fetched.base.ref,
        base_sha=fetched.base.sha,
        draft=fetched.draft,
        from_fork=fetched.from_fork,
        changed_files=fetched.changed_files or 0,
    )


def item_of(fetched: Issue | PullRequest) -> Item:
    return Item(
        number=fetched.number,
        is_pull=isinstance(fetched, PullRequest) or fetched.is_pull,
        title=fetched.title,
        body=fetched.body,
        author=fetched.author.login,
        open=fetched.state == "open",
        labels=fetched.labels,
        assignees=tuple(user.login for user in fetched.assignees),
        pull=pull_of(fetched) if isinstance(fetched, PullRequest) else None,
    )
