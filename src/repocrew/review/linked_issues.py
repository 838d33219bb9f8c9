"""The issues that a pull request says it closes, which tell a reviewer what it is for."""

import asyncio
import re

from repocrew.context.rendering import prose, show_item
from repocrew.context.session import SessionContext
from repocrew.github import NotFound, Refused
from repocrew.github.snapshots import item_of
from repocrew.text.outgoing import clip_middle

MAX_ISSUES = 3

_CLOSES = re.compile(
    r"\b(?:clos(?:e[sd]?)|fix(?:e[sd])?|resolve[sd]?):?\s++"
    r"(?:(?P<repository>[\w.-]++/[\w.-]++)?#|https?://[^/\s]++/(?P<linked>[\w.-]++/[\w.-]++)/issues/)"
    r"(?P<number>[1-9]\d{0,8})\b",
    re.IGNORECASE,
)


def closed_numbers(body: str, repository: str) -> list[int]:
    """The numbers after GitHub's closing keywords, without those of other repositories."""
    numbers = (
        int(found["number"])
        for found in _CLOSES.finditer(body)
        if (found["repository"] or found["linked"] or repository).lower() == repository.lower()
    )
    return list(dict.fromkeys(numbers))[:MAX_ISSUES]


async def show_linked_issues(ctx: SessionContext, max_bytes: int) -> str:
    if "get_issue" in ctx.agent.disallowed_tools:
        return ""
    # Templates often have "Fixes #123" in a comment, which `prose` removes.
    numbers = closed_numbers(await prose(ctx.item.body), ctx.session.repository.full_name)
    issues = list(filter(None, await asyncio.gather(*(_show(ctx, each) for each in numbers))))
    shown = [clip_middle(issue, max(max_bytes // len(issues), 1_000)) for issue in issues]
    return "\n".join(["The pull request says that it closes:", *shown]) if shown else ""


async def _show(ctx: SessionContext, number: int) -> str:
    try:
        issue = await ctx.repo.issues.get(number)
    except (NotFound, Refused):
        return ""
    if issue.is_pull or not await ctx.people.may_read_unasked(issue):
        return ""
    return await show_item(item_of(issue), None)
