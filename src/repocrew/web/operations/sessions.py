"""Reading sessions: lists, one in full, and its transcript as it grows."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from repocrew.sessions.permission import may_decide
from repocrew.sessions.transcripts.steps import STEP, Step, without_opaque_parts
from repocrew.store import listings, sessions, transcripts
from repocrew.store.models import Conclusion, Session, State
from repocrew.store.paging import Paging
from repocrew.web.operations.errors import Missing, validating
from repocrew.web.operations.models import (
    Day,
    HandleFilter,
    ItemFilter,
    ListQuery,
    Page,
    RequestModel,
    View,
)
from repocrew.web.operations.session_views import SessionSummary, SessionView, full_view, summaries
from repocrew.web.operations.viewer import Viewer

# Another node may run the session, so the database is the only place to watch.
POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15


class SessionFilter(Paging, frozen=True):
    agent: HandleFilter | None = None
    state: State | None = None
    conclusion: Conclusion | None = None
    number: ItemFilter | None = None
    """The issue or pull request on which it began."""
    since: Day | None = None
    """The first day, in UTC, on which it may have started."""
    until: Day | None = None
    """The last such day."""


class SessionQuery(SessionFilter, ListQuery, frozen=True):
    pass


class EventQuery(RequestModel, frozen=True):
    after: int = Field(default=-1, ge=-1, lt=2**31 - 1)
    """The `sequence` of the last event that you have."""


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
    scopes = await viewer.listed_scopes(query.scope)
    wanted = query.model_dump(include={"agent", "state", "conclusion", "number", "since", "until"})
    with validating():
        found, cursor = await viewer.db.read(listings.sessions_in, scopes, query, **wanted)
    return SessionPage(sessions=await viewer.db.read(summaries, viewer, found), next=cursor)


async def visible(viewer: Viewer, session_id: int) -> Session:
    missing = "There is no such session."
    session = await viewer.db.read(sessions.find, session_id) if 0 < session_id < 2**63 else None
    if session is None:
        raise Missing(missing)
    await viewer.require(session.repository, "write", missing)
    return session


async def may_control(viewer: Viewer, session: Session) -> bool:
    """Whether the viewer could have started its agent, and so may decide for it."""
    if viewer.is_operator:
        return True
    services, repository = viewer.services, session.repository
    if viewer.login.lower() in (await services.catalog.policy(repository)).banned_users:
        return False
    return await may_decide(services.github, session, viewer.login, await viewer.role(repository))


async def show(viewer: Viewer, session_id: int) -> SessionView:
    return await viewer.db.read(full_view, viewer, await visible(viewer, session_id))


async def events(viewer: Viewer, session_id: int, query: EventQuery) -> TranscriptEvents:
    # Read the session first: if it has ended, the steps read afterwards are complete.
    session = await visible(viewer, session_id)
    found = await viewer.db.read(_events, session_id, query.after + 1)
    [summary] = await viewer.db.read(summaries, viewer, [session])
    # A model's calls are stored as written, so they may hold text that looks like a token.
    redact = viewer.services.within(session.repository).redact
    return TranscriptEvents(
        session=summary, events=await asyncio.to_thread(redact, found) if found else []
    )


async def follow(
    viewer: Viewer, session_id: int, query: EventQuery
) -> AsyncGenerator[TranscriptEvents, None]:
    """Yields the transcript so far, then each change or a heartbeat, until the session ends."""
    clock = asyncio.get_running_loop().time
    status, sent_at = None, clock()
    while True:
        update = await events(viewer, session_id, query)
        current = update.session.state, update.session.waiting_for
        if update.events or current != status or clock() - sent_at > HEARTBEAT_SECONDS:
            status, sent_at = current, clock()
            yield update
        if update.session.state == "completed":
            return
        if update.events:
            query = EventQuery(after=update.events[-1].sequence)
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
