"""Reading sessions: lists, one in full, and its transcript as it grows."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from repocrew.sessions.permission import may_decide
from repocrew.sessions.reporting.receipt import is_incomplete
from repocrew.sessions.transcripts.steps import STEP, Step, without_opaque_parts
from repocrew.store import approvals, listings, sessions, transcripts
from repocrew.store.models import Conclusion, Session, State
from repocrew.store.paging import Paging
from repocrew.web.operations.errors import Missing, validating
from repocrew.web.operations.models import (
    Day,
    HandleFilter,
    ItemFilter,
    ListQuery,
    Page,
    Request,
    View,
)
from repocrew.web.operations.viewer import Viewer
from repocrew.web.operations.waiting import waiting_for

# Another node may run the session, so the database is the only place to watch.
POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15


class SessionFilter(Paging, frozen=True):
    agent: HandleFilter | None = None
    state: State | None = None
    conclusion: Conclusion | None = None
    number: ItemFilter | None = None
    """Of the issue or pull request on which it began."""
    since: Day | None = None
    """The first day, in UTC, on which it may have started."""
    until: Day | None = None
    """The last such day."""


class SessionQuery(SessionFilter, ListQuery, frozen=True):
    pass


class EventQuery(Request, frozen=True):
    after: int = Field(default=-1, ge=-1, lt=2**31 - 1)
    """The `sequence` of the last event that you have."""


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
    """With what its delegates used."""
    own_usage: SessionUsage
    """Without what its delegates used, so that it can be added up over a list."""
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
    """The model's last word, once the session has ended."""


class SessionPage(Page, frozen=True):
    sessions: list[SessionSummary]


class TranscriptEvent(View, frozen=True):
    sequence: int
    at: datetime
    step: Annotated[Step, Field(discriminator="kind")]


class TranscriptEvents(View, frozen=True):
    session: SessionSummary
    events: list[TranscriptEvent]


async def page(viewer: Viewer, query: SessionQuery) -> SessionPage:
    scopes = await viewer.reach(query.scope)
    wanted = query.model_dump(include={"agent", "state", "conclusion", "number", "since", "until"})
    with validating():
        found, cursor = await viewer.db.read(listings.sessions_in, scopes, query, **wanted)
    return SessionPage(sessions=await viewer.db.read(_summaries, viewer, found), next=cursor)


async def visible(viewer: Viewer, session_id: int) -> Session:
    missing = "There is no such session."
    session = await viewer.db.read(sessions.find, session_id) if 0 < session_id < 2**63 else None
    if session is None:
        raise Missing(missing)
    await viewer.require(session.repository, "write", missing)
    return session


async def may_steer(viewer: Viewer, session: Session) -> bool:
    """Whether the viewer could have started its agent, and so may decide for it."""
    if viewer.is_operator:
        return True
    services, repository = viewer.services, session.repository
    if viewer.login.lower() in (await services.catalog.policy(repository)).banned_users:
        return False
    return await may_decide(services.github, session, viewer.login, await viewer.role(repository))


async def show(viewer: Viewer, session_id: int) -> SessionView:
    return await viewer.db.read(_in_full, viewer, await visible(viewer, session_id))


async def events(viewer: Viewer, session_id: int, query: EventQuery) -> TranscriptEvents:
    # Read the session first: if it has ended, the steps read afterwards are complete.
    session = await visible(viewer, session_id)
    found = await viewer.db.read(_events, session_id, query.after + 1)
    [summary] = await viewer.db.read(_summaries, viewer, [session])
    # A model's calls are stored as written, so they may hold text that looks like a token.
    redact = viewer.services.within(session.repository).redact
    return TranscriptEvents(
        session=summary, events=await asyncio.to_thread(redact, found) if found else []
    )


async def follow(
    viewer: Viewer, session_id: int, query: EventQuery
) -> AsyncGenerator[TranscriptEvents, None]:
    """Yields what there is, then each change, until the end. A quiet session repeats its state."""
    clock = asyncio.get_running_loop().time
    status, told_at = None, clock()
    while True:
        news = await events(viewer, session_id, query)
        current = news.session.state, news.session.waiting_for
        if news.events or current != status or clock() - told_at > HEARTBEAT_SECONDS:
            status, told_at = current, clock()
            yield news
        if news.session.state == "completed":
            return
        if news.events:
            query = EventQuery(after=news.events[-1].sequence)
        await asyncio.sleep(POLL_SECONDS)


def _events(db: sa.Connection, session_id: int, start: int) -> list[TranscriptEvent]:
    return [
        TranscriptEvent(
            sequence=each.sequence,
            at=each.created_at,
            step=without_opaque_parts(STEP.validate_python(each.content)),
        )
        for each in transcripts.steps_of(db, session_id, start)
    ]


def _summaries(db: sa.Connection, viewer: Viewer, found: Sequence[Session]) -> list[SessionSummary]:
    delegated = sessions.delegates_spending(db, [each.id for each in found])
    return [_summary(db, viewer, each, *delegated.get(each.id, (0, 0))) for each in found]


def _summary(
    db: sa.Connection, viewer: Viewer, session: Session, their_tokens: int, their_cents: float
) -> SessionSummary:
    origin, item = session.origin, session.origin.event.item
    title = item.title if item else origin.task.strip().partition("\n")[0]
    copied = {"id", "agent", "number", "state", "conclusion", "reason", "verdict", "parent_id"}
    return SessionSummary(
        **session.model_dump(include=copied | {"created_at", "ended_at"}),
        repository=session.repository.full_name,
        is_pull=item is not None and item.is_pull,
        title=viewer.redact(session.repository, title)[:256],
        trigger=origin.trigger,
        person=origin.standing.person,
        incomplete=session.conclusion == "success"
        and (is_incomplete(session) or _lacks_pull(session)),
        waiting_for=waiting_for(db, viewer.services.catalog.environment, session),
        usage=_usage(session, session.tokens, session.cost_cents),
        own_usage=_usage(session, session.tokens - their_tokens, session.cost_cents - their_cents),
    )


def _usage(session: Session, tokens: int, cents: float) -> SessionUsage:
    return SessionUsage(
        tokens=tokens,
        # A difference of floats may miss zero by a hair.
        cost_cents=round(cents, 9) + 0.0 if session.cost_known else None,
        seconds=round(session.progress.seconds, 1),
    )


def _lacks_pull(session: Session) -> bool:
    """Whether it has commits whose pull request GitHub or a person refused."""
    is_its_job = not session.shares_callers_work and (
        "open_pull_request" not in session.definition.disallowed_tools
    )
    return session.progress.needs_pull and is_its_job


def _notes(session: Session) -> list[str]:
    progress = session.progress
    notes = list(progress.notes)
    if session.conclusion == "success" and _lacks_pull(session):
        notes.append(f"No pull request was opened for its commits on `{progress.branch}`.")
    if progress.reviewed and progress.unread_files:
        notes.append(f"Changed files that it did not read: {len(progress.unread_files):,}.")
    return notes


def _in_full(db: sa.Connection, viewer: Viewer, session: Session) -> SessionView:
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
        **dict(_summaries(db, viewer, [session])[0]),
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
