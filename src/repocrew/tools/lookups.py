"""Reading what GitHub knows: the repository, its issues and its pull requests."""

import asyncio

from repocrew.context.arguments import Number, Prose
from repocrew.context.errors import ToolError
from repocrew.context.rendering import prose, show_comments, show_item, show_review
from repocrew.context.session import SessionContext
from repocrew.github.snapshots import item_of
from repocrew.text.incoming import as_data, visible_code
from repocrew.tools.tool import tool

MAX_REVIEWS = 20
WITHHELD = "[left out: an outsider may have changed it since this session began]"


@tool()
async def get_repository_info(ctx: SessionContext) -> str:
    """The repository's branches, languages, labels and instruction files."""
    repository = ctx.session.repository
    languages, labels = await asyncio.gather(ctx.repo.languages(), ctx.repo.labels())
    facts = [
        f"Repository: {repository.full_name}",
        f"Default branch: {repository.default_branch}",
        f"Working branch: {ctx.progress.branch or 'none'}",
        f"Languages: {', '.join(languages) or 'none'}",
        f"Instruction files: {', '.join(ctx.crew.instruction_files) or 'none'}",
        "Labels:",
        *(f"- {label.name}: {label.description}".rstrip(": ") for label in labels),
    ]
    return as_data("repository", visible_code("\n".join(facts)))


@tool()
async def get_issue(ctx: SessionContext, number: Number | None = None) -> str:
    """An issue and its comments."""
    number = number or ctx.item.number
    item, comments = await asyncio.gather(_item(ctx, number), ctx.repo.issues.comments(number))
    return "\n".join([item, *await show_comments(ctx, comments)])


@tool()
async def get_pull_request(ctx: SessionContext, number: Number | None = None) -> str:
    """A pull request with its comments, reviews and review comments."""
    number = number or ctx.progress.opened_pull or ctx.item.number
    if number == ctx.session.number and not ctx.item.is_pull:
        raise ToolError(f"#{number} is an issue. Give the `number` of a pull request.")
    item, comments, reviews, inline = await asyncio.gather(
        _item(ctx, number, is_pull=True),
        ctx.repo.issues.comments(number),
        ctx.repo.reviews.all(number),
        ctx.repo.reviews.comments(number),
    )
    parts = [item]
    parts += [await show_review(each) for each in await ctx.people.readable(reviews[-MAX_REVIEWS:])]
    parts += await show_comments(ctx, comments)
    parts += await show_comments(ctx, inline)
    return "\n".join(parts)


async def _item(ctx: SessionContext, number: int, *, is_pull: bool = False) -> str:
    if number == ctx.session.number:
        return await show_item(ctx.item, ctx.progress.pull)
    fetched = await (ctx.repo.pulls.get(number) if is_pull else ctx.repo.issues.get(number))
    item = item_of(fetched)
    if not await ctx.people.may_read(fetched):
        item = item.model_copy(update={"title": WITHHELD, "body": "", "pull": None})
    return await show_item(item, item.pull)


@tool()
async def search_issues(ctx: SessionContext, query: Prose) -> str:
    """Search this repository's issues and pull requests, in GitHub's search syntax."""
    lines = []
    for found in await ctx.repo.issues.search(query):
        if found.number == ctx.session.number:
            title = ctx.item.title
        else:
            title = found.title if await ctx.people.may_read(found) else WITHHELD
        facts = ", ".join([item_of(found).noun, found.state, *found.labels])
        lines.append(f"#{found.number} {await prose(title)} ({facts})")
    return as_data("search results", "\n".join(lines)) if lines else "Nothing matches."
