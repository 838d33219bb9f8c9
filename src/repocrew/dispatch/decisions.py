"""Turns judgements into sessions and stored decisions, in one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from repocrew.dispatch.judging import Candidate
from repocrew.dispatch.reopening import repeat_objection
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.start import NotStarted, StartRequest, start
from repocrew.settings import Policy
from repocrew.store import deliveries, repositories, sessions
from repocrew.store.deliveries import Decision
from repocrew.store.models import Origin, Session
from repocrew.triggers.acts import same_act
from repocrew.triggers.events import Event
from repocrew.triggers.matching import BY_HAND, FOLLOW_UPS, Miss

MAX_BOT_STREAK = 5
MAX_CI_FIXES = 3
# These triggers start nothing while the agent has a live session on the item.
ONE_AT_A_TIME = {"issue_assigned", "labels", "review_requested", *FOLLOW_UPS}

HIDDEN_TEXT = (
    "the item holds hidden Unicode tag text; someone with write access must mention the agent"
)


@dataclass(frozen=True)
class DecisionRecorder:
    lifecycle: Lifecycle
    policy: Policy
    delivery_id: str
    event: Event
    number: int

    def record(
        self, db: sa.Connection, judged: Mapping[str, Candidate | Miss], opener: Session | None
    ) -> list[Decision]:
        """Returns all of the delivery's decisions, keeping those of an earlier attempt."""
        repository_id = self.event.repository.id
        repositories.lock(db, repository_id)
        earlier = deliveries.decisions_for(db, self.delivery_id)
        if not (earlier or self.event.by_bot or self.event.run):
            repositories.end_bot_streak(db, repository_id, self.number)
        if opener and opener.opened_pull is None and self.event.pull:
            # The delivery came before the session could store the number of its pull request.
            sessions.update(db, opener.id, opened_pull=self.number)
        decided = {each.agent for each in earlier}
        new = [
            Decision(agent=handle, reason=each.reason)
            if isinstance(each, Miss)
            else self._decide(db, each)
            for handle, each in judged.items()
            if handle not in decided
        ]
        deliveries.add_decisions(db, self.delivery_id, new)
        return [*earlier, *new]

    def _decide(self, db: sa.Connection, candidate: Candidate) -> Decision:
        handle, origin = candidate.request.member.handle, candidate.request.origin
        history = sessions.on_item(db, self.event.repository.id, self.number, handle)
        live = [each for each in history if each.is_live]
        if reason := self._objection(db, candidate.request, history):
            return Decision(agent=handle, reason=reason)
        if live and origin.trigger in ONE_AT_A_TIME:
            return _busy(live[0], defer=origin.trigger in FOLLOW_UPS)
        origins = [origin, *(each.origin for each in history)]
        if candidate.has_hidden_text and not any(map(_is_writers_request, origins)):
            return Decision(agent=handle, reason=HIDDEN_TEXT, blocked=True)
        return self._start(db, candidate.request, live)

    def _start(self, db: sa.Connection, request: StartRequest, live: Sequence[Session]) -> Decision:
        handle, origin = request.member.handle, request.origin
        repository_id = self.event.repository.id
        if self.event.by_bot:
            streak = max(origin.bot_streak, repositories.bot_streak(db, repository_id, self.number))
            if streak >= MAX_BOT_STREAK:
                reason = f"bots have started {streak} sessions in a row; a person must act first"
                return Decision(agent=handle, reason=reason)
            origin = origin.model_copy(update={"bot_streak": streak + 1})
        replaced = [each for each in live if _replaces(origin, each)]
        origin = origin.model_copy(update={"supersedes": bool(replaced)})
        try:
            session_id = start(db, self.lifecycle, replace(request, origin=origin), self.policy)
        except NotStarted as refusal:
            return Decision(agent=handle, reason=str(refusal), blocked=True)
        # These come last, so that a session that cannot start changes nothing.
        if self.event.by_bot:
            repositories.update_item(db, repository_id, self.number, bot_streak=origin.bot_streak)
        for each in replaced:
            self.lifecycle.cancel(db, each.id, "A newer event took its place.")
        return Decision(
            agent=handle, reason=f"started by `{origin.trigger}`", session_id=session_id
        )

    def _objection(
        self, db: sa.Connection, request: StartRequest, history: Sequence[Session]
    ) -> str | None:
        origin = request.origin
        here = [each for each in history if each.number == self.number and not each.parent_id]
        if duplicate := next((each for each in here if _is_same_act(each.origin, origin)), None):
            return f"session {duplicate.id} was started for this already"
        for each in history:
            mentions = each.progress.steered_by.values()
            if any(same_act(mention, origin.event) for mention in mentions):
                return f"session {each.id} was given this already"
        if reason := repeat_objection(request.member.definition, origin, here):
            return reason
        automatic = origin.trigger not in BY_HAND or self.event.by_bot
        if automatic and repositories.is_paused(db, self.event.repository.id, self.number):
            return "automatic triggers are paused here; `/crew resume` lifts that"
        fixes = sum(each.origin.trigger == "workflow_failure" for each in here)
        if origin.trigger == "workflow_failure" and fixes >= MAX_CI_FIXES:
            return f"it has tried {fixes} times to fix this pull request's CI"
        return None


def _is_same_act(earlier: Origin, origin: Origin) -> bool:
    if origin.event.kind == "edited" and earlier.trigger not in BY_HAND:
        return False  # The post fired an automatic trigger, and only its edit is a request.
    return same_act(earlier.event, origin.event)


def _replaces(origin: Origin, live: Session) -> bool:
    # A session that has taken on a mention is the only one that will answer it.
    both_automatic = origin.trigger == live.origin.trigger == "pull_request"
    return both_automatic and not live.progress.steered_by


def _busy(live: Session, *, defer: bool) -> Decision:
    reason = f"its session {live.id} is still live here"
    if defer:
        reason += "; this is looked at again when that ends"
    return Decision(agent=live.agent, reason=reason, put_off_by=live.id if defer else None)


def _is_writers_request(origin: Origin) -> bool:
    """Whether a person with write access asked for the agent by name."""
    event = origin.event
    named = origin.trigger in BY_HAND and (event.post or origin.trigger == "api")
    return bool(named) and not (origin.standing.restricted or event.by_bot)
