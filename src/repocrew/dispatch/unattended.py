"""Starts the agents of an event that has no item: a schedule, a release, or a red build."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.catalog import Crew, Member
from repocrew.catalog.lookup import find_repository
from repocrew.dispatch.event_context import EventContext
from repocrew.dispatch.schedules import read_schedules
from repocrew.posting.report_issue import paused_report_issue
from repocrew.sessions.permission import Requester
from repocrew.sessions.start import NotStarted, StartRequest, start
from repocrew.store import deliveries, repositories, schedules, sessions
from repocrew.store.deliveries import Decision
from repocrew.store.models import Origin, Session, Standing
from repocrew.triggers.access import is_writer
from repocrew.triggers.events import Event
from repocrew.triggers.matching import Miss, Situation, Trigger, match


async def run_schedule(ctx: EventContext) -> str:
    """Reads the agent again, in case a change was missed. Returns the delivery's outcome."""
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
    return await _Starter(ctx, crew, event, "admin").start([member])


async def start_without_item(ctx: EventContext) -> str:
    """Returns the delivery's outcome."""
    crew = await ctx.services.catalog.current(ctx.event.repository)
    situation = Situation(ctx.event, ctx.bot_login)
    is_wanted = any(not isinstance(match(m.definition, situation), Miss) for m in crew.members)
    role = await ctx.role(ctx.event.actor) if is_wanted else "none"
    return await _Starter(ctx, crew, ctx.event, role).start(crew.members)


@dataclass(frozen=True)
class _Starter:
    ctx: EventContext
    crew: Crew
    event: Event
    role: str

    async def start(self, members: Sequence[Member]) -> str:
        judged = [(member, await self._trigger(member)) for member in members]
        decisions = await self.ctx.db.write(self._record, judged)
        started = [each.agent for each in decisions if each.session_id]
        return f"Started {', '.join(started)}." if started else "No agent started."

    async def _trigger(self, member: Member) -> Trigger | Miss:
        fired = match(member.definition, Situation(self.event, self.ctx.bot_login))
        if isinstance(fired, Miss):
            return fired
        repo = self.ctx.services.repo(self.event.repository)
        if issue := await paused_report_issue(self.ctx.db, repo, member.handle):
            return Miss(f"its report issue #{issue} is paused; `/crew resume` there lifts that")
        return fired[0]

    def _record(
        self, db: sa.Connection, judged: Sequence[tuple[Member, Trigger | Miss]]
    ) -> list[Decision]:
        repositories.lock(db, self.event.repository.id)
        earlier = deliveries.decisions_for(db, self.ctx.delivery.id)
        decided = {each.agent for each in earlier}
        new = [self._decide(db, m, trigger) for m, trigger in judged if m.handle not in decided]
        deliveries.add_decisions(db, self.ctx.delivery.id, new)
        return [*earlier, *new]

    def _decide(self, db: sa.Connection, member: Member, trigger: Trigger | Miss) -> Decision:
        event, handle = self.event, member.handle
        if isinstance(trigger, Miss):
            return Decision(agent=handle, reason=trigger.reason)
        history = sessions.unattended(db, event.repository.id, handle)
        if reason := self._objection(history):
            return Decision(agent=handle, reason=reason)
        if live := next((each for each in history if each.is_live), None):
            # A schedule fires again, but a release or a failure does not, so those must wait.
            put_off_by = None if event.kind == "scheduled" else live.id
            reason = f"its session {live.id} is still live"
            return Decision(agent=handle, reason=reason, put_off_by=put_off_by)
        origin = Origin(
            event=event,
            trigger=trigger,
            # Nobody has vetted what it will read, so all of it counts as an outsider's.
            standing=Standing(
                person=event.actor, restricted=not is_writer(self.role), outsider_item=True
            ),
            commit=self.crew.commit,
            delivery_id=self.ctx.delivery.id,
        )
        request = StartRequest(member, origin, Requester(event.actor, self.role, trigger))
        try:
            session_id = start(db, self.ctx.lifecycle, request, self.crew.policy)
        except NotStarted as refusal:
            return Decision(agent=handle, reason=str(refusal))
        reason = f"started by `{trigger}`"
        return Decision(agent=handle, reason=reason, session_id=session_id)

    def _objection(self, history: Sequence[Session]) -> str | None:
        event = self.event
        for each in history:
            if _has_same_subject(event, each.origin.event):
                return f"session {each.id} was started for this already"
        if event.run and self.ctx.is_deferred and event.run.head_sha != self.crew.commit:
            return "the default branch has moved on while the agent was busy"
        return None


def _has_same_subject(event: Event, earlier: Event) -> bool:
    if event.run and earlier.run:
        return event.run.head_sha == earlier.run.head_sha
    return bool(event.release and earlier.release and event.release.tag == earlier.release.tag)
