"""A session as the API and the dashboard show it: summarised for a list, or in full."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from repocrew.sessions.reporting.receipt import is_incomplete
from repocrew.store import approvals, sessions, transcripts
from repocrew.store.models import Conclusion, Session, State
from repocrew.web.operations.models import (
    View,
)
from repocrew.web.operations.viewer import Viewer
from repocrew.web.operations.waiting import waiting_for


class SessionUsage(View, frozen=True):
    tokens: int
    cost_cents: float | None
    """Null if a model that it used has no price."""
    seconds: float


class SessionSummary(View, frozen=True):
    id: int
    repository: str
    agent: str
    number: int | None
    is_pull: bool
    title: str
    """The item's title, or else the first line of the task."""
    trigger: str
    person: str
    state: State
    conclusion: Conclusion | None
    incomplete: bool
    """It ended in `success`, but part of the work is missing. Its `notes` say which."""
    waiting_for: str | None
    """What holds up a live session."""
    reason: str
    verdict: str | None
    parent_id: int | None
    usage: SessionUsage
    """Includes what its delegates used."""
    own_usage: SessionUsage
    """Leaves out what its delegates used, so that it can be added up over a list."""
    created_at: datetime
    ended_at: datetime | None


class PendingApproval(View, frozen=True):
    id: str
    tool: str
    preview: str
    """The whole diff, command or text."""
    requested_at: datetime


class SessionView(SessionSummary, frozen=True):
    task: str
    restricted: bool
    cached_tokens: int
    """The part of its tokens that was read from a prompt cache."""
    branch: str
    commits: list[str]
    opened_pull: int | None
    notes: list[str]
    children: list[int]
    rerun_of: int | None
    reruns: list[int]
    approval: PendingApproval | None
    answer: str | None
    """The model's final answer, once the session has ended."""


def summaries(db: sa.Connection, viewer: Viewer, found: Sequence[Session]) -> list[SessionSummary]:
    delegated = sessions.delegates_spending(db, [each.id for each in found])
    return [_summary(db, viewer, each, *delegated.get(each.id, (0, 0))) for each in found]


def _summary(
    db: sa.Connection,
    viewer: Viewer,
    session: Session,
    delegated_tokens: int,
    delegated_cents: float,
) -> SessionSummary:
    origin, item = session.origin, session.origin.event.item
    title = item.title if item else origin.task.strip().partition("\n")[0]
    copied = {"id", "agent", "number", "state", "conclusion", "reason", "verdict", "parent_id"}
    lacks_work = is_incomplete(session) or _lacks_pull(session)
    return SessionSummary(
        **session.model_dump(include=copied | {"created_at", "ended_at"}),
        repository=session.repository.full_name,
        is_pull=item is not None and item.is_pull,
        title=viewer.redact(session.repository, title)[:256],
        trigger=origin.trigger,
        person=origin.standing.person,
        incomplete=session.conclusion == "success" and lacks_work,
        waiting_for=waiting_for(db, viewer.services.catalog.environment, session),
        usage=_usage(session, session.tokens, session.cost_cents),
        own_usage=_usage(
            session, session.tokens - delegated_tokens, session.cost_cents - delegated_cents
        ),
    )


def _usage(session: Session, tokens: int, cents: float) -> SessionUsage:
    return SessionUsage(
        tokens=tokens,
        # Subtracting floats can leave a tiny remainder or -0.0, and this removes both.
        cost_cents=round(cents, 9) + 0.0 if session.cost_known else None,
        seconds=round(session.progress.seconds, 1),
    )


def _lacks_pull(session: Session) -> bool:
    """Whether it has commits whose pull request GitHub or a person refused."""
    may_open = "open_pull_request" not in session.definition.disallowed_tools
    return session.progress.needs_pull and may_open and not session.shares_callers_work


def _notes(session: Session) -> list[str]:
    progress = session.progress
    notes = list(progress.notes)
    if session.conclusion == "success" and _lacks_pull(session):
        notes.append(f"No pull request was opened for its commits on `{progress.branch}`.")
    if progress.reviewed and progress.unread_files:
        notes.append(f"Changed files that it did not read: {len(progress.unread_files):,}.")
    return notes


def full_view(db: sa.Connection, viewer: Viewer, session: Session) -> SessionView:
    redact, progress = viewer.services.within(session.repository).redact, session.progress
    waiting = (
        PendingApproval(
            id=each.short_id,
            tool=each.tool,
            preview=redact(each.preview),
            requested_at=each.requested_at,
        )
        for each in approvals.pending(db, [session.id])
    )
    return SessionView(
        **dict(summaries(db, viewer, [session])[0]),
        task=redact(session.origin.task),
        restricted=session.origin.standing.restricted,
        cached_tokens=session.cached_tokens,
        branch=progress.branch,
        commits=progress.commits,
        opened_pull=session.opened_pull,
        notes=_notes(session),
        children=[each.id for each in sessions.children(db, session.id)],
        rerun_of=None if session.parent_id else session.origin.rerun_of,
        reruns=sessions.reruns_of(db, session),
        approval=next(waiting, None),
        answer=None if session.is_live else _answer(db, session),
    )


def _answer(db: sa.Connection, session: Session) -> str | None:
    # A message after the last stop is an instruction that was cancelled before it had an answer.
    last = transcripts.last_step(db, session.id, {"stop", "message"}) or {}
    return last.get("answer") or session.progress.summary or None
