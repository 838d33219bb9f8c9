"""An agent's own branch and pull request, and where its change begins."""

from repocrew.context.session import SessionContext
from repocrew.github import Repo
from repocrew.store.models import Session
from repocrew.text.digest import digest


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
    return (await ctx.repo.git.compare(target, head)).merge_base


async def unused_branch_name(session: Session, repo: Repo) -> str:
    """Session numbers begin again with a new database, while the old one's branches remain."""
    name = f"agents/{session.agent}/{session.id}"
    if "commit" in session.definition.granted_tools and await repo.git.head(name):
        return f"{name}-{digest(session.token)[:6]}"
    return name
