"""A later request to an agent continues its earlier work: same branch, pull request and edits."""

from collections.abc import Sequence

import sqlalchemy as sa

from repocrew.agents.toolset import COMMITTING, EDITING
from repocrew.context.own_work import is_on_own_pull, unused_branch_name
from repocrew.context.session import SessionContext
from repocrew.github import PullRequest
from repocrew.sessions import lease
from repocrew.sessions.prompts.handover import handover
from repocrew.sessions.transcripts import storage
from repocrew.store import linked_items
from repocrew.store.models import Progress, Session
from repocrew.text.lists import short_list
from repocrew.triggers.matching import BY_HAND, TAKING_OVER
from repocrew.workspace.commits import follow_branch
from repocrew.workspace.display import escaped
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.three_way import PendingMerge
from repocrew.workspace.workspace import Workspace


class _CannotContinue(Exception):
    """The message is a clause that says why, such as "pull request #2 was merged"."""


async def take_over(ctx: SessionContext) -> None:
    """Moves a new session onto what earlier ones left, and stores that before its first step."""
    if not _may_take_over(ctx):
        return
    earlier = await ctx.services.db.read(_earlier_sessions, ctx.session)
    if not (earlier or is_on_own_pull(ctx)):
        return
    try:
        if is_on_own_pull(ctx):
            earlier = [each for each in earlier if each.progress.branch == ctx.progress.branch]
            await _check_own_pull(ctx)
            facts = []
        else:
            facts = await _continue_branch(ctx, earlier)
    except _CannotContinue as why:
        facts = [await _start_afresh(ctx, why)]
    else:
        facts += await _take_over_edits(ctx, earlier[-1]) if earlier else []
    ctx.progress.handover = await handover(ctx, earlier, facts)
    ctx.progress.base, ctx.progress.merging = ctx.workspace.base, ctx.workspace.merging
    await ctx.services.db.write(_store, ctx)


def _may_take_over(ctx: SessionContext) -> bool:
    session, pull = ctx.session, ctx.progress.pull
    if session.number is None or ctx.restricted or (pull and pull.from_fork):
        return False
    changes_code = bool(ctx.agent.granted_tools & (EDITING | COMMITTING))
    return changes_code and session.origin.trigger in TAKING_OVER


def _earlier_sessions(db: sa.Connection, session: Session) -> list[Session]:
    """The finished sessions of this piece of work that writers started, in the order they ended."""
    assert session.number
    found = linked_items.sessions_on(db, session.repository.id, session.agent, session.number)
    usable = [
        each
        for each in found
        # A session without a branch was cancelled before it began.
        if not each.is_live and each.progress.branch
        if not (each.origin.standing.restricted or each.parent_id)
    ]
    return sorted(usable, key=lambda each: (each.ended_at or each.created_at, each.id))


async def _check_own_pull(ctx: SessionContext) -> None:
    _check_open(await ctx.repo.pulls.get(ctx.item.number))
    if await ctx.repo.git.head(ctx.progress.branch) is None:
        raise _CannotContinue(f"the branch {ctx.progress.branch} was deleted")


def _check_open(pull: PullRequest) -> None:
    if pull.state != "open":
        how = "merged" if pull.merged_at else "closed"
        raise _CannotContinue(f"pull request #{pull.number} was {how}")


async def _continue_branch(ctx: SessionContext, earlier: Sequence[Session]) -> list[str]:
    """Moves a session that is not on its own pull request to the earlier branch, if any."""
    latest = next((each for each in reversed(earlier) if _left_a_branch(each)), None)
    if latest is None:
        return []
    try:
        return await _move_to_branch(ctx, latest.progress)
    except _CannotContinue:
        if latest is earlier[-1]:
            raise
        return []  # A later session has started afresh already, and its edits are still good.


def _left_a_branch(session: Session) -> bool:
    progress = session.progress
    was_on_own_pull = session.origin.own_pull and progress.pull is not None
    return bool(progress.needs_pull or progress.opened_pull or was_on_own_pull)


async def _move_to_branch(ctx: SessionContext, last: Progress) -> list[str]:
    progress = ctx.progress
    if ctx.session.origin.ref not in (None, last.cut_from):
        raise _CannotContinue("this task is for another branch")
    pulls = await ctx.repo.pulls.for_branch(last.branch, "all")
    pull = next((each for each in pulls if each.state == "open"), pulls[0] if pulls else None)
    if pull:
        _check_open(pull)
        if pull.author.login != ctx.bot_login:
            raise _CannotContinue(f"a person has taken the branch over in #{pull.number}")
    if (tip := await ctx.repo.git.head(last.branch)) is None:
        raise _CannotContinue(f"the branch {last.branch} was deleted")
    if progress.pull and not await ctx.repo.git.is_ancestor(progress.pull.head_sha, tip):
        raise _CannotContinue(f"#{ctx.item.number} has new commits that {last.branch} lacks")

    progress.branch, progress.cut_from = last.branch, pull.base.ref if pull else last.cut_from
    progress.opened_pull, progress.needs_pull = pull.number if pull else None, pull is None
    ctx.workspace.base = tip
    where = f"You see the files of {last.branch}, which has that work."
    if pull:
        return [f"{where} Your commits go to its open pull request, #{pull.number}."]
    return [f"{where} It has no pull request yet."]


async def _start_afresh(ctx: SessionContext, why: _CannotContinue) -> str:
    progress = ctx.progress
    if is_on_own_pull(ctx):
        target = ctx.pull.base_ref
        tip = await ctx.repo.git.head(target)
        progress.pull, progress.branch = None, await unused_branch_name(ctx.session, ctx.repo)
        progress.cut_from = target if tip else ctx.session.repository.default_branch
        ctx.workspace.base = tip or ctx.session.origin.commit
    progress.note(f"It started afresh from `{progress.cut_from}`, since {why}.")
    return f"You start afresh from {progress.cut_from}, since {why}. Say so in your answer."


async def _take_over_edits(ctx: SessionContext, last: Session) -> list[str]:
    edits = await ctx.services.db.read(storage.load_edits, last.id)
    workspace, merging = ctx.workspace, last.progress.merging
    left = Workspace(
        workspace.objects,
        last.progress.base,
        edits,
        workspace.protected,
        merging and PendingMerge(*merging),
    )
    if not left.has_pending_work:
        return []
    origin = ctx.session.origin
    is_by_a_person = origin.trigger in BY_HAND and not origin.event.by_bot
    if last.conclusion in {"cancelled", "rejected"} and not is_by_a_person:
        return [f"Session {last.id} was cancelled, so its pending edits are dropped."]
    try:
        conflicts = await follow_branch(ctx.repo, left, workspace.base) if workspace.base else []
    except WorkspaceError as error:
        ctx.progress.note(f"The pending edits of session {last.id} were not taken over: {error}")
        return [f"The edits that session {last.id} left pending could not be taken over."]
    workspace.edits, workspace.merging = left.edits, left.merging
    ctx.progress.threads_to_resolve = list(last.progress.threads_to_resolve)
    facts = []
    if left.edits:
        paths = escaped(short_list(left.edits))
        facts.append(f"The edits that were left uncommitted are now your pending edits: {paths}.")
    if conflicts:
        facts.append(f"They conflict with newer commits in: {escaped(short_list(conflicts))}.")
    if left.merging:
        facts.append("A merge of the base is pending, and your next commit completes it.")
    return facts


def _store(db: sa.Connection, ctx: SessionContext) -> None:
    progress = ctx.services.redact(ctx.progress)
    stored = {"progress": progress.model_dump(mode="json"), "opened_pull": progress.opened_pull}
    lease.update_session(db, ctx.session, **stored)
    storage.save_edits(db, ctx.session.id, ctx.workspace.edits)
