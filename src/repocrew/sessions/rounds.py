"""One round of a session: work until it stops or must wait, tell people, and let it go."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from repocrew import logs
from repocrew.catalog.policies import policy_of
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.github import Unavailable
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.sessions.budget import PAUSED
from repocrew.sessions.closing import as_ended
from repocrew.sessions.gate import Waits
from repocrew.sessions.journal import Journal
from repocrew.sessions.lifecycle import Lifecycle, Superseded
from repocrew.sessions.opening import open_context
from repocrew.sessions.report import Report
from repocrew.sessions.steps import Stop
from repocrew.sessions.transcript import Transcript
from repocrew.sessions.work import EXPLAINED, OutOfTime, work
from repocrew.store import sessions
from repocrew.store.approvals import Approval
from repocrew.store.database import DatabaseUnavailable
from repocrew.store.models import Conclusion, Session
from repocrew.store.transcripts import StoredEdit
from repocrew.tools.commands import remove_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Claim:
    session: Session
    transcript: Transcript
    edits: Mapping[str, StoredEdit]
    approvals: Sequence[Approval]
    # In force for the whole installation: its owner's, and not the repository's.
    writes_per_minute: int


class Round:
    """An outage of the database or of GitHub is raised, and the engine plays the round again."""

    def __init__(
        self, services: Services, lifecycle: Lifecycle, claim: Claim, winding_down: asyncio.Event
    ) -> None:
        self._winding_down = winding_down
        self._services = services = services.within(claim.session.repository)
        self._db = services.db
        self._lifecycle = lifecycle
        self._claim = claim
        self._session = session = claim.session
        self._repo = services.repo(session.repository).guarded(self._check_may_write)
        self._outbox = Outbox(services.db, self._repo, session.token, session.id)
        self._report = Report(services, session, self._repo, self._outbox, claim.approvals)

    async def play(self) -> None:
        logs.own_redactor.set(self._services.redact)
        try:
            if self._session.is_live:
                await self._run_or_abort()
            else:
                await self._report.end_from_outside(self._claim.edits)
                await self._db.write(sessions.update_if_held, self._session, reported=True)
                await remove_folder(self._services.sandbox, self._session)
        finally:
            await self._outbox.drain()

    async def _check_may_write(self) -> None:
        # An answer that has sat through a freeze may be out of date.
        fresh_for = self._services.settings.node_timeout_seconds / 2
        while True:
            asked = time.monotonic()
            await self._db.read(self._check_standing)
            if self._db.is_sqlite or time.monotonic() - asked < fresh_for:
                return

    def _check_standing(self, db: sa.Connection) -> None:
        session, environment = self._session, self._services.catalog.environment
        if not sessions.is_held(db, session):
            raise Superseded
        if session.is_live and not policy_of(db, environment, session.repository).enabled:
            raise Stopped("cancelled", PAUSED)

    async def _run_or_abort(self) -> None:
        try:
            await self._run()
        except (Superseded, DatabaseUnavailable, Unavailable):
            raise
        except Stopped as stopped:
            await self._abort(stopped.conclusion, stopped.reason)
        except OutOfTime as error:
            await self._abort("timed_out", str(error))
        except EXPLAINED as error:
            await self._abort("failure", str(error))
        except Exception as error:
            # A bug must still end visibly, and free the session's slot.
            log.exception("The session failed")
            await self._abort(
                "failure", f"repocrew hit an internal error ({type(error).__name__})."
            )

    async def _abort(self, conclusion: Conclusion, reason: str) -> None:
        """Ends the session from what is stored. The round that this starts tells people."""
        reason = self._services.redact(reason)
        await self._db.write(self._lifecycle.abort, self._session, reason, conclusion)

    async def _run(self) -> None:
        transcript = self._claim.transcript
        # Neither holds up the first model call.
        beginning = asyncio.create_task(self._report.begin())
        status = asyncio.create_task(self._report.keep_status(transcript))
        try:
            ctx = await open_context(
                self._services, self._session, self._repo, self._outbox, self._claim.edits
            )
            journal = Journal(ctx, transcript, self._winding_down)
            outcome: Stop | Waits
            try:
                outcome = await work(ctx, journal, self._lifecycle)
            except Waits as waits:
                outcome = waits
            with suppress(Unavailable):
                await beginning
        finally:
            beginning.cancel()
            status.cancel()
            await asyncio.gather(beginning, status, return_exceptions=True)
        await self._outbox.drain()
        journal.count_time()
        ctx.progress = self._services.redact(ctx.progress)
        if isinstance(outcome, Waits):
            await self._pause(ctx, outcome.for_session)
        else:
            await self._finish(ctx, await as_ended(ctx, outcome))

    async def _pause(self, ctx: SessionContext, for_session: int | None) -> None:
        paused = self._session.model_copy(update={"progress": ctx.progress})
        if for_session:
            await self._db.write(self._lifecycle.wait_for_session, paused, for_session)
        else:
            await self._report.ask()
            await self._db.write(self._lifecycle.wait_for_approval, paused)

    async def _finish(self, ctx: SessionContext, ended: Session) -> None:
        try:
            await self._report.end(ended, ctx.workspace.edits)
        except Unavailable:
            await self._db.write(self._lifecycle.finish, ended, reported=False)
        else:
            await self._db.write(self._lifecycle.finish, ended, reported=True)
        log.info("The session ended: %s", ended.conclusion)
        await remove_folder(self._services.sandbox, ended)
