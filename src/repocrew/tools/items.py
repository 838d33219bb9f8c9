"""Changing an issue or pull request: labels, state, title, assignees, reviewers."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import StringConstraints

from repocrew.context.arguments import Names, Number, Title
from repocrew.context.errors import ToolError
from repocrew.context.outgoing import sanitize_title
from repocrew.context.session import SessionContext
from repocrew.tools.tool import tool
from repocrew.triggers.matching import starts_an_agent

Verdict = Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]{1,64}$")]


def labels_allowed(ctx: SessionContext) -> list[str]:
    """The labels that a restricted session may apply."""
    agents = [each.definition for each in ctx.crew.members]
    return [label for label in ctx.agent.allowed_labels if not starts_an_agent(label, agents)]


def _check_restriction(ctx: SessionContext, add: Sequence[str], *, other_changes: bool) -> None:
    if not ctx.restricted:
        return
    allowed = labels_allowed(ctx)
    if other_changes or {name.casefold() for name in add} - {name.casefold() for name in allowed}:
        raise ToolError(
            "An outsider started this session, so the only change it may make is to add these "
            f"labels: {', '.join(allowed) or 'none'}. Nothing was changed."
        )


async def _existing_labels(ctx: SessionContext, names: Sequence[str]) -> list[str]:
    """The labels as the repository spells them. GitHub would create any that it does not know."""
    if not names or ctx.agent.entry_point:  # A Python agent's code may make labels on purpose.
        return list(names)
    existing = [each.name for each in await ctx.repo.labels()]
    # A label that a maintainer wrote into an agent's file is wanted, even before it exists.
    triggering = [name for each in ctx.crew.members for name in each.definition.triggers.labels]
    known = {name.casefold(): name for name in (*triggering, *ctx.agent.allowed_labels, *existing)}
    if unknown := [name for name in names if name.casefold() not in known]:
        raise ToolError(
            f"Nothing was changed: there is no label {', '.join(unknown)}. "
            f"These exist: {', '.join(existing) or 'none'}."
        )
    return [known[name.casefold()] for name in names]


async def _relabel(
    ctx: SessionContext, number: int, add: Sequence[str], remove: Sequence[str]
) -> None:
    add = await _existing_labels(ctx, add)
    for name in add:
        await ctx.outbox.record_author("labeled", number, name)
    await ctx.repo.issues.add_labels(number, add)
    for name in remove:
        await ctx.repo.issues.remove_label(number, name)


@tool()
async def update_issue(
    ctx: SessionContext,
    number: Number | None = None,
    title: Title | None = None,
    state: Literal["open", "closed"] | None = None,
    add_labels: Names = (),
    remove_labels: Names = (),
    assignees: Names = (),
) -> str:
    """Change an issue or pull request; yours if no `number` is given. `assignees` are added."""
    number = ctx.writable_item(number)
    other_changes = bool(title or state or remove_labels or assignees)
    if not (add_labels or other_changes):
        raise ToolError("Give at least one change.")
    _check_restriction(ctx, add_labels, other_changes=other_changes)
    await _relabel(ctx, number, add_labels, remove_labels)
    skipped = await _assign(ctx, number, assignees)
    if state == "closed":
        await ctx.outbox.record_author("closed", number, "")
    if title or state:
        title = title and sanitize_title(ctx, title)
        await ctx.repo.issues.update(number, title=title, state=state)
    refusal = f" GitHub would not assign {', '.join(skipped)}." if skipped else ""
    return f"Updated #{number}.{refusal}"


async def _assign(ctx: SessionContext, number: int, logins: Sequence[str]) -> list[str]:
    """Returns the logins that GitHub would not assign."""
    if not logins:
        return []
    for login in logins:
        await ctx.outbox.record_author("assigned", number, login)
    issue = await ctx.repo.issues.add_assignees(number, logins)
    assigned = {user.login.lower() for user in issue.assignees}
    return [login for login in logins if login.lower() not in assigned]


@tool()
async def label(ctx: SessionContext, add: Names = (), remove: Names = ()) -> str:
    """Add or remove labels on your issue or pull request."""
    if not (add or remove):
        raise ToolError("Give labels to `add` or to `remove`.")
    _check_restriction(ctx, add, other_changes=bool(remove))
    await _relabel(ctx, ctx.item.number, add, remove)
    return f"Updated the labels of #{ctx.item.number}."


@tool()
async def close(ctx: SessionContext) -> str:
    """Close your issue or pull request."""
    await ctx.outbox.record_author("closed", ctx.item.number, "")
    await ctx.repo.issues.update(ctx.item.number, state="closed")
    return f"Closed #{ctx.item.number}."


@tool()
async def request_review(ctx: SessionContext, reviewers: Names) -> str:
    """Ask people or `org/team`s to review the pull request you opened or are on."""
    if not reviewers:
        raise ToolError("Name at least one reviewer.")
    if not (ctx.progress.opened_pull or ctx.progress.pull):
        raise ToolError("There is no pull request to review yet.")
    number = ctx.progress.opened_pull or ctx.item.number
    names = [name.lstrip("@") for name in reviewers]
    for name in names:
        await ctx.outbox.record_author("review_requested", number, name)
    await ctx.repo.pulls.request_reviewers(number, names)
    return f"Asked {', '.join(names)} to review #{number}."


@tool()
async def record_verdict(ctx: SessionContext, verdict: Verdict) -> str:
    """Record your conclusion as one word of lower-case letters, digits and dashes."""
    ctx.progress.verdict = verdict
    return "Recorded. It counts if the session succeeds."
