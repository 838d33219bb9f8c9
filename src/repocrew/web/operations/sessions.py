"""Reading sessions: lists, one in full, and its transcript as it grows."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from repocrew.dispatch.permission import may_decide
from repocrew.sessions.steps import STEP, Step
from repocrew.store import approvals, listings, sessions, transcripts
from repocrew.store.models import Conclusion, Session, State
from repocrew.store.paging import Paging
from repocrew.web.operations.errors import Missing, validating
from repocrew.web.operations.models import ItemNumber, ListQuery, Page, Request, View
from repocrew.web.operations.viewer import Viewer

# Another node may run the session, so the database is the only place to watch.
POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15


class SessionFilter(Paging, frozen=True):
    agent: str | None = None
    state: State | None = None
    conclusion: Conclusion | None = None
    number: ItemNumber | None = None
    """Of the issue or pull request on which it began."""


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
    reason: str
    verdict: str | None
    parent_id: int | None
    usage: SessionUsage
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
    branch: str
    commits: list[str]
    opened_pull: int | None
    notes: list[str]
    children: list[int]
    approval: PendingApproval | None
    answer: str | None
    """The model's last word, once the session has ended."""


class SessionPage(Page, frozen=True):
    sessions: list[SessionSummary]


class Event(View, frozen=True):
    sequence: int
    at: datetime
    step: Annotated[Step, Field(discriminator="kind")]


class Events(View, frozen=True):
    session: SessionSummary
    events: list[Event]


async def page(viewer: Viewer, query: SessionQuery) -> SessionPage:
    scopes = await viewer.reach(query.scope)
    wanted = query.model_dump(include={"agent", "state", "conclusion", "number"})
    with validating():
        found, cursor = await viewer.db.read(listings.sessions_in, scopes, query, **wanted)
    return SessionPage(sessions=[_summary(viewer, each) for each in found], next=cursor)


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


async def events(viewer: Viewer, session_id: int, query: EventQuery) -> Events:
    # The session first: if it has ended, the steps read after it are all there are.
    session = await visible(viewer, session_id)
    found = await viewer.db.read(_events, session_id, query.after + 1)
    return Events(session=_summary(viewer, session), events=found)


async def follow(
    viewer: Viewer, session_id: int, query: EventQuery
) -> AsyncGenerator[Events, None]:
    """What is there, then each change, until the session ends. A quiet one repeats its state."""
    clock = asyncio.get_running_loop().time
    state, told_at = None, clock()
    while True:
        news = await events(viewer, session_id, query)
        if news.events or news.session.state != state or clock() - told_at > HEARTBEAT_SECONDS:
            state, told_at = news.session.state, clock()
            yield news
        if state == "completed":
            return
        if news.events:
            query = EventQuery(after=news.events[-1].sequence)
        await asyncio.sleep(POLL_SECONDS)


def _events(db: sa.Connection, session_id: int, start: int) -> list[Event]:
    return [
        Event(sequence=each.sequence, at=each.created_at, step=STEP.validate_python(each.content))
        for each in transcripts.steps_of(db, session_id, start)
    ]


def _summary(viewer: Viewer, session: Session) -> SessionSummary:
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
        usage=SessionUsage(
            tokens=session.tokens,
            cost_cents=session.cost_cents if session.cost_known else None,
            seconds=round(session.progress.seconds, 1),
        ),
    )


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
        **dict(_summary(viewer, session)),
        task=redact(session.origin.task),
        restricted=session.origin.standing.restricted,
        branch=progress.branch,
        commits=progress.commits,
        opened_pull=session.opened_pull,
        notes=progress.notes,
        children=[each.id for each in sessions.children(db, session.id)],
        approval=next(waiting, None),
        answer=None if session.is_live else _answer(db, session),
    )


def _answer(db: sa.Connection, session: Session) -> str | None:
    # A message after the last stop is an instruction that was cancelled before it had an answer.
    last = listings.last_step(db, session.id, {"stop", "message"}) or {}
    return last.get("answer") or session.progress.summary or None
