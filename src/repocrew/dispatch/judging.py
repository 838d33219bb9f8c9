"""Judges one agent against one event: its triggers, who is asking, and the item's present state."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from repocrew.catalog import Crew, Member
from repocrew.dispatch.event_context import EventContext, paths_of
from repocrew.dispatch.provenance import Provenance
from repocrew.github import HeadMoved
from repocrew.sessions.permission import (
    look_up_requester,
    role_without_account,
    with_inherited_labels,
)
from repocrew.sessions.start import NotStarted, StartRequest, check_available, check_rules
from repocrew.store.models import Origin, Standing
from repocrew.text.incoming import has_hidden_tags
from repocrew.triggers.access import is_writer, label_counts
from repocrew.triggers.events import Event
from repocrew.triggers.matching import (
    FOLLOW_UPS,
    Miss,
    Situation,
    Trigger,
    filters_paths,
    match,
    path_objection,
)

TEMPLATE_LABEL = Miss("an issue template added that label, and not someone who may label")
OLD_HEAD = Miss("the pull request has moved on from this commit")


@dataclass(frozen=True)
class Candidate:
    """An agent that may start, unless the item's earlier sessions rule it out."""

    request: StartRequest
    # The item is an outsider's, and holds text that people cannot see.
    has_hidden_text: bool


@dataclass(frozen=True)
class Judge:
    ctx: EventContext
    crew: Crew
    situation: Situation
    provenance: Provenance

    async def all(self, only: Collection[Trigger] | None) -> dict[str, Candidate | Miss]:
        """Judges every agent, or with `only`, those for which one of these triggers fires."""
        judged: dict[str, Candidate | Miss] = {}
        pending = {}
        for member in self.crew.members:
            fired = self._fired(member)
            if isinstance(fired, Miss):
                if only is None:
                    judged[member.handle] = fired
            elif triggers := [each for each in fired if only is None or each in only]:
                pending[member.handle] = self._first_passing(member, triggers)
        return judged | dict(zip(pending, await asyncio.gather(*pending.values()), strict=True))

    def _fired(self, member: Member) -> tuple[Trigger, ...] | Miss:
        """Finds the triggers that fire, without asking GitHub."""
        try:
            check_available(member)
        except NotStarted as refusal:
            return Miss(str(refusal))
        return match(member.definition, self.situation)

    async def _first_passing(self, member: Member, triggers: Sequence[Trigger]) -> Candidate | Miss:
        """Tries each trigger, so that a refused mention does not hide an automatic trigger."""
        judged = [await self._judge(member, trigger) for trigger in triggers]
        return next((each for each in judged if isinstance(each, Candidate)), judged[0])

    async def _judge(self, member: Member, trigger: Trigger) -> Candidate | Miss:
        standing, role, event, objection = await asyncio.gather(
            self._standing(),
            self._role(),
            self._event_with_pull(),
            self._pull_objection(member, trigger),
        )
        if objection:
            return objection
        agent, item, opener = member.definition, self.ctx.item, self.provenance.opener
        is_labeled = event.kind == "labeled" and label_counts(event.actor, item, role)
        is_open_to_all = agent.trigger is not None and agent.trigger.on == "everyone"
        if trigger == "labels" and not (is_labeled or is_open_to_all):
            return TEMPLATE_LABEL
        requester = await look_up_requester(
            self.ctx.services.github,
            event.repository,
            agent,
            login=standing.person,
            role=role,
            trigger=trigger,
            item=with_inherited_labels(item, trigger, opener),
            just_labeled=event.subject if is_labeled else "",
        )
        is_opener = opener is not None and opener.agent == agent.handle
        origin = Origin(
            event=event,
            trigger=trigger,
            standing=standing,
            task=event.post.body if event.post and trigger != "issue_opened" else "",
            commit=self.crew.commit,
            own_pull=item.is_pull and is_opener and event.kind != "closed",
            delivery_id=self.ctx.delivery.id,
            bot_streak=self._carried_streak,
        )
        request = StartRequest(member, origin, requester)
        try:
            check_rules(request, self.crew.policy)
        except NotStarted as refusal:
            return Miss(str(refusal))
        has_hidden_text = standing.outsider_item and has_hidden_tags(item.title + item.body)
        return Candidate(request, has_hidden_text)

    @property
    def _carried_streak(self) -> int:
        """The count of sessions that bots started in a row carries over to another item."""
        actor, event = self.provenance.actor, self.ctx.event
        if actor is None:
            return 0
        moved = event.kind == "opened" or event.number not in (actor.number, actor.opened_pull)
        return actor.origin.bot_streak if moved else 0

    @property
    def _inherited_standing(self) -> Standing | None:
        """An act of an agent or a workflow has the authority of the person behind it."""
        failed = self.ctx.event.kind == "workflow_failed"
        session = self.provenance.opener if failed else self.provenance.actor
        return session.origin.standing if session else None

    async def _role(self) -> str:
        inherited = self._inherited_standing
        if inherited and (role := role_without_account(inherited, self.ctx.bot_login)):
            return role
        return await self.ctx.role(inherited.person if inherited else self.ctx.event.actor)

    async def _standing(self) -> Standing:
        role, outsider_item = await asyncio.gather(self._role(), self._is_outsiders_item())
        standing = self._inherited_standing or Standing(person=self.ctx.event.actor)
        return standing.model_copy(
            update={
                "restricted": standing.restricted or not is_writer(role),
                "outsider_item": standing.outsider_item or outsider_item,
            }
        )

    async def _is_outsiders_item(self) -> bool:
        author, opener = self.ctx.item.author, self.provenance.opener
        if author == self.ctx.bot_login:
            return opener is None or opener.origin.standing.outsider_item
        return not is_writer(await self.ctx.role(author))

    async def _event_with_pull(self) -> Event:
        """Adds the branches and commits that a comment's delivery lacks."""
        event, item = self.ctx.event, self.ctx.item
        if not item.is_pull or item.pull:
            return event
        pull = (await self.ctx.item_now()).pull
        return event.model_copy(update={"item": item.model_copy(update={"pull": pull})})

    async def _pull_objection(self, member: Member, trigger: Trigger) -> Miss | None:
        """Refuses an event that the pull request has outdated, or that no path filter matches."""
        if trigger not in {"pull_request", *FOLLOW_UPS}:
            return None
        if self.ctx.event.kind == "closed":
            return await self._path_objection(member, trigger)
        now, paths = await asyncio.gather(
            self.ctx.item_now(), self._path_objection(member, trigger)
        )
        then = self.ctx.item.pull
        if not now.open:
            return Miss("the pull request is closed")
        assert now.pull
        assert then
        if self.ctx.event.kind == "retargeted" and now.pull.base_ref != then.base_ref:
            return Miss("the pull request has moved on to another base")
        head = now.pull.head_sha
        is_old = head != then.head_sha and await self._is_superseded_by(head, member, trigger)
        return OLD_HEAD if is_old else paths

    async def _is_superseded_by(self, newer_head: str, member: Member, trigger: Trigger) -> bool:
        if trigger == "review_feedback":
            return False  # What a reviewer said of an earlier commit still wants an answer.
        if (
            trigger == "pull_request"
            and "synchronize" not in member.definition.triggers.pull_request
        ):
            # The push will not start it, so an event that came in time must not be lost.
            return await self.ctx.has_seen_head(newer_head)
        return True

    async def _path_objection(self, member: Member, trigger: Trigger) -> Miss | None:
        triggers = member.definition.triggers
        if trigger != "pull_request" or not filters_paths(triggers):
            return None
        try:
            changes = await self.ctx.changes()
        except HeadMoved:
            return OLD_HEAD
        if changes.incomplete:  # Any of the files that GitHub does not list might match.
            return None
        return await asyncio.to_thread(path_objection, triggers, paths_of(changes))
