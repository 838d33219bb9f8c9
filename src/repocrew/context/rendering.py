"""GitHub's items and comments as a model reads them: cleaned, and marked as data."""

from collections.abc import Sequence

from repocrew import github
from repocrew.context.own_posts import without_bookkeeping
from repocrew.context.session import SessionContext
from repocrew.text.incoming import as_data, visible_code, visible_prose
from repocrew.text.offload import offloaded
from repocrew.triggers.events import Item, Pull

MAX_COMMENTS = 30
MAX_COMMENT_CHARACTERS = 6_000


async def prose(text: str) -> str:
    return await offloaded(lambda: visible_prose(text), text)


async def show_item(item: Item, pull: Pull | None) -> str:
    return as_data(
        item.noun,
        f"# {await prose(item.title)}\n\n{await prose(item.body)}".rstrip(),
        number=item.number,
        author=item.author,
        state="open" if item.open else "closed",
        labels=", ".join(item.labels) or None,
        assignees=", ".join(item.assignees) or None,
        base=pull and pull.base_ref,
        head=pull and f"{pull.head_ref} at {pull.head_sha[:12]}",
        fork="yes" if pull and pull.from_fork else None,
    )


async def show_review(review: github.Review) -> str:
    text = await _shortened(review.body)
    return as_data("review", text, author=review.author.login, state=review.state)


async def show_comment(comment: github.Comment, *, with_hunk: bool = False) -> str:
    text = await _shortened(comment.body)
    if not isinstance(comment, github.ReviewComment):
        return as_data("comment", text, author=comment.author.login)
    if with_hunk:
        hunk = "\n".join(comment.diff_hunk.splitlines()[-6:])
        text = f"{visible_code(hunk)}\n\n{text}"
    return as_data(
        "review comment",
        text,
        author=comment.author.login,
        path=comment.path,
        line=comment.line or comment.original_line,
        thread_id=comment.in_reply_to_id or comment.id,
    )


async def show_comments(ctx: SessionContext, comments: Sequence[github.Comment]) -> list[str]:
    """The newest comments that the session may read, and a line that counts the others."""
    comments = await without_bookkeeping(ctx, comments)
    readable = await ctx.people.readable(comments[-MAX_COMMENTS:])
    shown = [await show_comment(each) for each in readable]
    if left_out := len(comments) - len(readable):
        shown.insert(0, f"[{left_out} older or untrusted comments are left out.]")
    return shown


async def _shortened(body: str) -> str:
    """Cleans before it cuts, since half of a hidden comment could not be recognised as one."""
    text = await prose(body)
    rest = "\n[The rest is left out.]" if len(text) > MAX_COMMENT_CHARACTERS else ""
    return text[:MAX_COMMENT_CHARACTERS] + rest
