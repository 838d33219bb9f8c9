"""Every change of a session's state, each to be run in one transaction.

queued ─▶ running ─▶ completed
  ▲          │
  └─ waiting_approval
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from repocrew.sessions import lease
from repocrew.sessions.admission import admit, queue_round
from repocrew.sessions.scheduler import Scheduler
from repocrew.sessions.transcripts.steps import Message
from repocrew.store import approvals, deliveries, repositories, sessions, transcripts
from repocrew.store.approvals import Approval
from repocrew.store.database import now
from repocrew.store.models import Conclusion, Session, budgeted_tokens

APPROVAL_LIFETIME = timedelta(days=7)


class Lifecycle:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def admit(self, db: sa.Connection, repository_id: int) -> None:
        """Starts the queued sessions that have room. The caller holds the repository's lock."""
        admit(db, self._scheduler, repository_id)

    def wait_for_approval(self, db: sa.Connection, session: Session) -> None:
        repositories.lock(db, session.repository.id)
        # The answer may have come while the request was being announced.
        state = "waiting_approval" if approvals.pending(db, [session.id]) else "queued"
        self._release(db, session, state=state)

    def wait_for_session(self, db: sa.Connection, session: Session, other_id: int) -> None:
        repositories.lock(db, session.repository.id)
        self._release(db, session, state="queued", waits_for=other_id)

    def finish(self, db: sa.Connection, session: Session, *, reported: bool) -> None:
        """Stores the session's conclusion. If it is not reported yet, queues a round to do so."""
        repositories.lock(db, session.repository.id)
        ending = session.model_dump(include={"conclusion", "reason", "verdict"})
        self._release(db, session, state="completed", ended_at=now(), reported=reported, **ending)
        if not reported:
            queue_round(db, self._scheduler, session.id)
        self._dispatch_deferred(db, session.id)

    def cancel(
        self, db: sa.Connection, session_id: int, reason: str, conclusion: Conclusion | None = None
    ) -> bool:
        """Ends a session and its delegates. Returns False if it had ended already."""
        session = self._lock_and_get(db, session_id)
        cancelled = self._end(db, session, reason, conclusion)
        admit(db, self._scheduler, session.repository.id)
        return cancelled

    def abort(
        self, db: sa.Connection, session: Session, reason: str, conclusion: Conclusion
    ) -> None:
        """Cancels a session from within the round that holds it."""
        repositories.lock(db, session.repository.id)
        lease.check(db, session)
        self.cancel(db, session.id, reason, conclusion)

    def decide(
        self,
        db: sa.Connection,
        approval: Approval,
        *,
        approved: bool,
        by: str,
        note: str = "",
        for_all: bool = False,
    ) -> bool:
        """Returns False if someone else decided first."""
        session = self._lock_and_get(db, approval.session_id)
        state = "approved" if approved else "rejected"
        if not approvals.decide(
            db, approval, state=state, decided_by=by, note=note, for_all=for_all
        ):
            return False
        if session.number:
            repositories.end_bot_streak(db, session.repository.id, session.number)
        if session.state == "waiting_approval":
            sessions.update(db, session.id, state="queued")
            admit(db, self._scheduler, session.repository.id)
        return True

    def resume(self, db: sa.Connection, session_id: int, instruction: str) -> bool:
        """Continues a finished session, with a fresh budget. Returns False if it is live."""
        session = self._lock_and_get(db, session_id)
        if session.is_live or not session.reported:
            return False
        step = Message(text=instruction, reason="instruction").model_dump(mode="json")
        transcripts.append(db, session_id, transcripts.length(db, session_id), step)
        sessions.update(
            db,
            session_id,
            state="queued",
            conclusion=None,
            reason="",
            verdict=None,
            reported=False,
            ended_at=None,
            tokens_before=budgeted_tokens(session.tokens, session.cached_tokens),
            cost_cents_before=session.cost_cents,
            progress=session.progress.continued().model_dump(mode="json"),
        )
        admit(db, self._scheduler, session.repository.id)
        return True

    def expire(self, db: sa.Connection, session_id: int, before: datetime) -> bool:
        """Ends a session that has waited for approval since before the given time."""
        self._lock_and_get(db, session_id)
        if not any(each.requested_at < before for each in approvals.pending(db, [session_id])):
            return False
        reason = f"Nobody answered within {APPROVAL_LIFETIME.days} days."
        return self.cancel(db, session_id, reason, "timed_out")

    def give_up(self, db: sa.Connection, session_id: int, round_: int, reason: str) -> None:
        """Fails a session whose round cannot run. If it has ended, stops trying to report it."""
        self._lock_and_get(db, session_id)
        if not sessions.has_work(db, session_id, round_):
            return
        if not self.cancel(db, session_id, reason, "failure"):
            sessions.update(db, session_id, reported=True)

    def _lock_and_get(self, db: sa.Connection, session_id: int) -> Session:
        repositories.lock(db, sessions.get(db, session_id).repository.id)
        return sessions.get(db, session_id)

    def _release(self, db: sa.Connection, session: Session, **values: object) -> None:
        progress = session.progress.model_dump(mode="json")
        lease.update_session(db, session, progress=progress, **values)
        admit(db, self._scheduler, session.repository.id)

    def _end(
        self, db: sa.Connection, session: Session, reason: str, conclusion: Conclusion | None
    ) -> bool:
        if not session.is_live:
            return False
        # The state is not enough: people see a request for approval before the state changes.
        is_waiting = bool(approvals.pending(db, [session.id]))
        conclusion = conclusion or ("rejected" if is_waiting else "cancelled")
        ending = {"conclusion": conclusion, "reason": reason, "ended_at": now()}
        queue_round(db, self._scheduler, session.id, state="completed", **ending)
        approvals.withdraw(db, session.id)
        self._end_delegates(db, session.id)
        self._dispatch_deferred(db, session.id)
        return True

    def _end_delegates(self, db: sa.Connection, caller_id: int) -> None:
        for child in sessions.children(db, caller_id):
            if not self._end(db, child, "The session that delegated to it was cancelled.", None):
                # The child has finished, but may have left a delegate working in the background.
                self._end_delegates(db, child.id)

    def _dispatch_deferred(self, db: sa.Connection, session_id: int) -> None:
        """Queues again the deliveries that found the agent busy with this session."""
        for delivery in deliveries.reopen_deferred(db, session_id):
            self._scheduler.dispatch(db, delivery.id, delivery.partition)
