"""GitHub's items and comments as a model reads them: cleaned, and marked as data."""

import asyncio
from collections.abc import Sequence

from repocrew import github
from repocrew.text.incoming import as_data, visible_code, visible_prose
from repocrew.tools.context import Context
from repocrew.triggers.events import Item, Pull

MAX_COMMENTS = 30
MAX_COMMENT_CHARACTERS = 6_000


def pull_of(fetched: github.Pull) -> Pull:
    return Pull(
        head_ref=fetched.head.ref,
        head_sha=fetched.head.sha,
        base_ref=fetched.base.ref,
        base_sha=fetched.base.sha,
        draft=fetched.draft,
        from_fork=fetched.from_fork,
        changed_files=fetched.changed_files or 0,
    )


def item_of(fetched: github.Issue | github.Pull) -> Item:
    is_pull = isinstance(fetched, github.Pull)
    return Item(
        number=fetched.number,
        is_pull=is_pull or getattr(fetched, "is_pull", False),
        title=fetched.title,
        body=fetched.body,
        author=fetched.author.login,
        open=fetched.state == "open",
        labels=fetched.labels,
        assignees=tuple(user.login for user in fetched.assignees),
        pull=pull_of(fetched) if isinstance(fetched, github.Pull) else None,
    )


def show_item(item: Item, pull: Pull | None) -> str:
    return as_data(
        item.noun,
        f"# {visible_prose(item.title)}\n\n{visible_prose(item.body)}".rstrip(),
        number=item.number,
        author=item.author,
        state="open" if item.open else "closed",
        labels=", ".join(item.labels) or None,
        assignees=", ".join(item.assignees) or None,
        base=pull and pull.base_ref,
        head=pull and f"{pull.head_ref} at {pull.head_sha[:12]}",
        fork="yes" if pull and pull.from_fork else None,
    )


def show_comment(comment: github.Comment, *, with_hunk: bool = False) -> str:
    text = visible_prose(comment.body[:MAX_COMMENT_CHARACTERS])
    if len(comment.body) > MAX_COMMENT_CHARACTERS:
        text += "\n[The rest of this comment is left out.]"
    if not isinstance(comment, github.ReviewComment):
        return as_data("comment", text, author=comment.author.login)
    if with_hunk:
        hunk = "\n".join(comment.diff_hunk.splitlines()[-6:])
        text = f"{visible_code(hunk)}\n\n{text}"
    line = comment.line or comment.original_line
    return as_data(
        "review comment", text, author=comment.author.login, path=comment.path, line=line
    )


async def show_comments(ctx: Context, comments: Sequence[github.Comment]) -> list[str]:
    """The newest that the session may read, and a line for any that it may not."""
    recent = comments[-MAX_COMMENTS:]
    readable = await ctx.people.readable(recent)
    shown = await asyncio.to_thread(lambda: [show_comment(each) for each in readable])
    if left_out := len(comments) - len(readable):
        shown.insert(0, f"[{left_out} older or untrusted comments are left out.]")
    return shown
