"""Starts the agents of an event that has no item: a schedule, a release, or a red build."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.catalog import Crew, Member
from repocrew.catalog.shared import find_repository
from repocrew.dispatch.event_context import EventContext
from repocrew.dispatch.schedules import read_schedules
from repocrew.posting.report_issue import report_issue_of
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.permission import Requester
from repocrew.sessions.start import NotStarted, StartRequest, start
from repocrew.store import deliveries, repositories, schedules, sessions
from repocrew.store.deliveries import Decision
from repocrew.store.models import Origin, Session, Standing
from repocrew.triggers.access import is_writer
from repocrew.triggers.events import Event
from repocrew.triggers.matching import Miss, Situation, match


async def run_schedule(lifecycle: Lifecycle, ctx: EventContext) -> str:
    """Returns the delivery's outcome. The agent is read again, in case a change was missed."""
    event, services = ctx.event, ctx.services
    fired = (await ctx.db.read(schedules.of_repository, event.repository.id)).get(event.subject)
    if fired and fired.last_run_at != event.at:
        return "Skipped: a later time of this schedule has come."
    # No delivery says that the repository was renamed or has another default branch.
    repository = await find_repository(services.github, ctx.db, event.repository.full_name)
    if repository is None or repository.id != event.repository.id:
        await ctx.db.write(schedules.remove, [event.repository.id])
        return "Skipped: the App is no longer installed here."
    crew = await read_schedules(services, repository)
    member = next((each for each in crew.members if each.handle == event.subject), None)
    times = member and member.definition.triggers.timetable(repository.full_name, member.handle)
    if not (member and fired and times == fired.timetable):
        return "Skipped: the agent no longer has this schedule."
    # Whoever could write the agent's definition has asked for this run.
    event = event.model_copy(update={"repository": repository, "actor": ctx.bot_login})
    return await _Starter(lifecycle, ctx, crew, event, "admin").start([member])


async def start_without_item(lifecycle: Lifecycle, ctx: EventContext) -> str:
    """Returns the delivery's outcome."""
    crew = await ctx.services.catalog.current(ctx.event.repository)
    situation = Situation(ctx.event, ctx.bot_login)
    is_wanted = any(not isinstance(match(m.definition, situation), Miss) for m in crew.members)
    role = await ctx.role(ctx.event.actor) if is_wanted else "none"
    return await _Starter(lifecycle, ctx, crew, ctx.event, role).start(crew.members)


@dataclass(frozen=True)
class _Starter:
    lifecycle: Lifecycle
    ctx: EventContext
    crew: Crew
    event: Event
    role: str

    async def start(self, members: Sequence[Member]) -> str:
        decisions = await self.ctx.db.write(self._record, members)
        started = [each.agent for each in decisions if each.session_id]
        return f"Started {', '.join(started)}." if started else "No agent started."

    def _record(self, db: sa.Connection, members: Sequence[Member]) -> list[Decision]:
        repositories.lock(db, self.event.repository.id)
        earlier = deliveries.decisions_for(db, self.ctx.delivery.id)
        decided = {each.agent for each in earlier}
        new = [self._decide(db, member) for member in members if member.handle not in decided]
        deliveries.add_decisions(db, self.ctx.delivery.id, new)
        return [*earlier, *new]

    def _decide(self, db: sa.Connection, member: Member) -> Decision:
        event, handle = self.event, member.handle
        fired = match(member.definition, Situation(event, self.ctx.bot_login))
        if isinstance(fired, Miss):
            return Decision(agent=handle, reason=fired.reason)
        history = sessions.unattended(db, event.repository.id, handle)
        if reason := self._objection(db, handle, history):
            return Decision(agent=handle, reason=reason)
        if live := next((each for each in history if each.is_live), None):
            # A schedule fires again, but a release or a failure does not, so those must wait.
            put_off_by = None if event.kind == "scheduled" else live.id
            reason = f"its session {live.id} is still live"
            return Decision(agent=handle, reason=reason, put_off_by=put_off_by)
        origin = Origin(
            event=event,
            trigger=fired[0],
            # Nobody has vetted what it will read, so all of it counts as an outsider's.
            standing=Standing(
                person=event.actor, restricted=not is_writer(self.role), outsider_item=True
            ),
            commit=self.crew.commit,
            delivery_id=self.ctx.delivery.id,
        )
        request = StartRequest(member, origin, Requester(event.actor, self.role, origin.trigger))
        try:
            session_id = start(db, self.lifecycle, request, self.crew.policy)
        except NotStarted as refusal:
            return Decision(agent=handle, reason=str(refusal))
        reason = f"started by `{origin.trigger}`"
        return Decision(agent=handle, reason=reason, session_id=session_id)

    def _objection(self, db: sa.Connection, handle: str, history: Sequence[Session]) -> str | None:
        event = self.event
        issue = report_issue_of(db, event.repository.id, handle)
        if issue and repositories.is_paused(db, event.repository.id, issue):
            return f"its report issue #{issue} is paused; `/crew resume` there lifts that"
        for each in history:
            earlier = each.origin.event
            same_commit = event.run and earlier.run and event.run.head_sha == earlier.run.head_sha
            same_tag = (
                event.release and earlier.release and event.release.tag == earlier.release.tag
            )
            if same_commit or same_tag:
                return f"session {each.id} was started for this already"
        if event.run and self.ctx.is_deferred and event.run.head_sha != self.crew.commit:
            return "the default branch has moved on while the agent was busy"
        return None
