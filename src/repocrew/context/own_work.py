"""The branches that a session writes to, its own pull request, and where its change begins."""

import asyncio

from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.github import NotFound, PullRequest, Repo
from repocrew.store.models import Session
from repocrew.text.digest import digest
from repocrew.workspace.paths import parents


def is_on_own_pull(ctx: SessionContext) -> bool:
    """False once that pull request is merged or closed, since the session then starts afresh."""
    return ctx.session.origin.own_pull and ctx.progress.pull is not None


def own_pull_number(ctx: SessionContext) -> int | None:
    """The pull request that `commit` adds to, whether this or an earlier session opened it."""
    return ctx.session.number if is_on_own_pull(ctx) else ctx.progress.opened_pull


async def base_of_change(ctx: SessionContext) -> str | None:
    """The commit to compare the session's files with, so as to see the whole change."""
    progress, head = ctx.progress, ctx.workspace.base
    if ctx.workspace.merging:
        return ctx.workspace.merging.theirs
    if progress.pull and head == progress.pull.head_sha:
        target = progress.pull.base_sha
    elif progress.pull:
        # The session may have merged a newer commit of the base than the one it was told of.
        target = await ctx.repo.git.head(progress.pull.base_ref) or progress.pull.base_sha
    elif progress.needs_pull or progress.opened_pull:
        target = await ctx.repo.git.head(progress.cut_from) or ctx.session.origin.commit or ""
    else:
        return head
    assert head
    return await ctx.repo.git.merge_base(target, head)


async def unused_branch_name(session: Session, repo: Repo) -> str:
    name = f"agents/{session.agent}/{session.id}"
    if "commit" not in session.definition.granted_tools:
        return name
    # git cannot create `agents/x` while a branch named `agents` exists.
    *in_the_way, taken = await asyncio.gather(*map(repo.git.head, [*parents(name), name]))
    # Session numbers begin again with a new database, while the old one's branches remain.
    unique = f"{name}-{digest(session.token)[:6]}"
    if any(in_the_way):
        return unique.replace("/", "-")
    return unique if taken else name


async def pull_branch(ctx: SessionContext) -> str:
    """The pull request's own branch. Raises if an agent may not write there."""
    branch = ctx.pull.head_ref
    if ctx.progress.needs_pull or ctx.progress.opened_pull:
        raise ToolError(f"Your work is on {ctx.progress.branch}; go on there with `commit`.")
    if branch == ctx.session.repository.default_branch:
        raise ToolError(f"{branch} is the default branch, which agents never write to.")
    try:
        found = await ctx.repo.git.branch(branch)
    except NotFound:
        raise ToolError(f"{branch} has been deleted, so there is nothing to write to.") from None
    # A ruleset often covers every branch and only asks for signatures, so GitHub decides on those.
    if found.protected and found.has_protection_rule and not ctx.session.origin.own_pull:
        raise ToolError(f"{branch} is a protected branch, which agents never write to.")
    return branch


async def working_branch(ctx: SessionContext) -> str:
    """The branch that `commit` writes to."""
    # A commit to a pull request that was merged meanwhile would look like delivered work. A session
    # without a handover skips the check: its pull request is so new that the API may not show it.
    if ctx.progress.handover and (number := own_pull_number(ctx)):
        await _require_open(ctx, number)
    return await pull_branch(ctx) if is_on_own_pull(ctx) else ctx.progress.branch


async def _require_open(ctx: SessionContext, number: int) -> PullRequest:
    pull = await ctx.repo.pulls.get(number)
    if pull.state != "open":
        raise ToolError(f"#{number} was merged or closed meanwhile, so it takes no more commits.")
    return pull


async def branches_to_merge(ctx: SessionContext) -> tuple[str, str]:
    """The branch of the pull request, and its base."""
    if number := ctx.progress.opened_pull:
        return ctx.progress.branch, (await _require_open(ctx, number)).base.ref
    if ctx.progress.pull is None:
        raise ToolError("You have no pull request yet, so there is nothing to merge into.")
    return await pull_branch(ctx), ctx.pull.base_ref
