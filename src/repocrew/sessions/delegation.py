"""Handing a task to a child session.

The call is made twice: first it starts the child and pauses the caller, and once the child has
ended it collects the result. The child is found by the call's id, so a repeat starts no second one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from repocrew.agents.definition import AgentDefinition
from repocrew.context.arguments import Prose
from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.sessions import delegates, lease
from repocrew.sessions.gate import MustWait
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.permission import look_up_requester, role_without_account
from repocrew.sessions.start import NotStarted, StartRequest, start
from repocrew.sessions.transcripts import storage
from repocrew.sessions.transcripts.steps import Stop
from repocrew.store import repositories, sessions
from repocrew.store.models import Origin, Progress, Session
from repocrew.text.incoming import as_data
from repocrew.text.lists import short_list
from repocrew.text.plural import plural
from repocrew.tools.tool import Tool, tool
from repocrew.workspace.edits import Edit
from repocrew.workspace.three_way import PendingMerge

MAX_DEPTH = 2

Task = Annotated[Prose, Field(max_length=50_000)]

# A delegate that shares its caller's branch gets these fields, and hands them back at its end.
_BRANCH_FIELDS = ("pull", "base", "merging", "branch", "cut_from", "needs_pull", "opened_pull")


@dataclass
class Delegation(Extension):
    ctx: SessionContext
    lifecycle: Lifecycle

    async def tools(self) -> list[Tool]:
        @tool()
        async def delegate(ctx: SessionContext, agent: str, task: Task) -> str:
            """Hand a task to another agent, and get its answer.

            It sees none of this conversation, so put all that it needs into `task`.
            """
            child = await ctx.services.db.read(self._child) or await self._start(agent, task)
            if not child.answers_a_caller:
                return f"{child.agent} works on it in session {child.id}, and reports by itself."
            if child.is_live:
                raise MustWait(child.id)
            return await self._collect_result(child)

        return [delegate]

    async def instructions(self) -> str:
        return delegates.listing(self.ctx)

    def _child(self, db: sa.Connection) -> Session | None:
        children = sessions.children(db, self.ctx.session.id)
        return next((each for each in children if each.origin.call_id == self.ctx.call_id), None)

    async def _start(self, name: str, task: str) -> Session:
        """The rules apply to the person behind the session, as if they had mentioned the agent."""
        ctx, member = self.ctx, delegates.choose(self.ctx, name)
        standing = ctx.session.origin.standing
        role = role_without_account(standing, ctx.bot_login)
        requester = await look_up_requester(
            ctx.services.github,
            ctx.session.repository,
            member.definition,
            login=standing.person,
            role=role or await ctx.repo.role(standing.person),
            trigger="mention",
            item=ctx.session.origin.event.item,
            admin_token=standing.by_operator,
        )
        request = StartRequest(member, self._origin(member.definition, task), requester)
        try:
            return await ctx.services.db.write(self._create, request)
        except NotStarted as refusal:
            if refusal.cause == "forbidden":
                raise ToolError(
                    f"{standing.person} may not start {member.handle}: {refusal}."
                ) from None
            raise ToolError(f"{member.handle} was not started: {refusal}.") from None

    def _origin(self, agent: AgentDefinition, task: str) -> Origin:
        ctx, origin = self.ctx, self.ctx.session.origin
        event = origin.event
        if event.item and ctx.progress.pull:
            item = event.item.model_copy(update={"pull": ctx.progress.pull})
            event = event.model_copy(update={"item": item})
        changes = {
            "event": event,
            "trigger": "delegate",
            "task": ctx.services.redact(task),
            "own_pull": origin.own_pull and not agent.works_apart,
            "delivery_id": None,
            "callers": (*origin.callers, ctx.session.id),
            "call_id": ctx.call_id,
        }
        return origin.model_copy(update=changes)

    def _create(self, db: sa.Connection, request: StartRequest) -> Session:
        ctx, caller = self.ctx, self.ctx.session
        # Under this lock, a cancellation either comes first or finds the child.
        repositories.lock(db, caller.repository.id)
        lease.check(db, caller)
        if request.member.definition.works_apart:
            return sessions.get(db, start(db, self.lifecycle, request, ctx.policy))
        progress = Progress(**{name: getattr(ctx.progress, name) for name in _BRANCH_FIELDS})
        child_id = start(db, self.lifecycle, request, ctx.policy, progress=progress)
        storage.save_edits(db, child_id, ctx.workspace.edits)
        return sessions.get(db, child_id)

    async def _collect_result(self, child: Session) -> str:
        db = self.ctx.services.db
        edits = await db.read(storage.load_edits, child.id)
        if child.shares_callers_work:
            self._take_back(child.progress, edits)
        answer = await db.read(_answer, child.id)
        shown = as_data("answer", answer, agent=child.agent) if answer else ""
        report = "\n".join(filter(None, [*_summary_lines(child, edits), shown]))
        if child.conclusion != "success":
            self.ctx.progress.note(f"The delegate `{child.agent}` did not finish. {child.reason}")
            raise ToolError(report)
        return report

    def _take_back(self, theirs: Progress, edits: Mapping[str, Edit]) -> None:
        ours, workspace = self.ctx.progress, self.ctx.workspace
        for name in _BRANCH_FIELDS:
            setattr(ours, name, getattr(theirs, name))
        ours.commits += [sha for sha in theirs.commits if sha not in ours.commits]
        ours.commands += [line for line in theirs.commands if line not in ours.commands]
        workspace.base = theirs.base
        workspace.merging = theirs.merging and PendingMerge(*theirs.merging)
        workspace.edits = dict(edits)


def _answer(db: sa.Connection, session_id: int) -> str:
    steps = storage.load_main_conversation(db, session_id)
    return next((step.answer for step in reversed(steps) if isinstance(step, Stop)), "")


def _summary_lines(child: Session, edits: Mapping[str, Edit]) -> list[str | None]:
    progress = child.progress
    lead = "Your pending edits are now" if child.shares_callers_work else "It left uncommitted"
    return [
        f"{child.agent} (session {child.id}) ended with {child.conclusion}. {child.reason}",
        child.verdict and f"Its verdict: {child.verdict}.",
        f"It posted a review with {plural(progress.findings, 'finding')}."
        if progress.reviewed
        else "",
        f"It made {plural(len(progress.commits), 'commit')}." if progress.commits else "",
        f"It opened pull request #{child.opened_pull}." if child.opened_pull else "",
        f"{lead}: {short_list(edits)}." if edits else "",
    ]
