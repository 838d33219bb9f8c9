"""An agent's own branch and pull request, and where its change begins."""

import asyncio

from repocrew.context.session import SessionContext
from repocrew.github import Repo
from repocrew.store.models import Session
from repocrew.text.digest import digest
from repocrew.workspace.paths import parents


def is_on_own_pull(ctx: SessionContext) -> bool:
    """A session on a pull request that was merged or closed starts afresh, without it."""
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
    # git has no `agents/x` beside a branch named `agents`.
    *in_the_way, taken = await asyncio.gather(*map(repo.git.head, [*parents(name), name]))
    # Session numbers begin again with a new database, while the old one's branches remain.
    unique = f"{name}-{digest(session.token)[:6]}"
    if any(in_the_way):
        return unique.replace("/", "-")
    return unique if taken else name
