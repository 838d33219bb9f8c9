"""One round of a session: run until it ends or must wait, report on GitHub, and release it."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa
from tenacity import (
    AsyncRetrying,
    RetryError,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from repocrew import logs
from repocrew.catalog.policies import policy_of
from repocrew.context.command_folder import remove_folder
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Stopped
from repocrew.github import GitHubError, Unavailable
from repocrew.llm.errors import ModelError
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.sessions import lease
from repocrew.sessions.budget import PAUSED
from repocrew.sessions.closing import as_ended, close
from repocrew.sessions.context_setup import open_context
from repocrew.sessions.drivers.driver import Driver, open_driver
from repocrew.sessions.gate import Gate, MustWait
from repocrew.sessions.lease import Superseded
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.reporting.report import Report
from repocrew.sessions.tool_setup import set_up_tools
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Stop
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.settings import SettingsError
from repocrew.store.approvals import Approval
from repocrew.store.database import DatabaseUnavailable
from repocrew.store.models import Conclusion, Session
from repocrew.text.plural import plural
from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.objects import FetchUnavailable

log = logging.getLogger(__name__)

# The messages of these errors tell a person what to fix.
_EXPLAINED_ERRORS = (ModelError, GitHubError, WorkspaceError, SettingsError)

# Every step is safe to repeat, so a short outage is waited out within the round.
_retry_outages = partial(
    AsyncRetrying,
    retry=retry_if_exception_type(Unavailable),
    wait=wait_exponential(),
    stop=stop_after_attempt(5),
    reraise=True,
)


class _OutOfTime(Exception):
    """The session ends from its stored state, since the interrupted step may have been stored."""


@dataclass(frozen=True)
class Claim:
    """A session as it was stored when this round took its lease."""

    session: Session
    transcript: Transcript
    edits: Mapping[str, Edit]
    approvals: Sequence[Approval]
    # The limit covers the whole installation, so it is the owner's and not the repository's.
    writes_per_minute: int
    node_id: str


class Round:
    """Raises on an outage of the database or of GitHub, and the engine then runs it again."""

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

    async def run(self) -> None:
        logs.own_redactor.set(self._services.redact)
        try:
            await (self._run_or_abort() if self._session.is_live else self._report_end())
        finally:
            await self._outbox.drain()

    async def _run_or_abort(self) -> None:
        try:
            await self._run()
        except (Superseded, DatabaseUnavailable, Unavailable):
            raise
        except Stopped as stopped:
            await self._abort(stopped.conclusion, stopped.reason)
        except _OutOfTime as error:
            await self._abort("timed_out", str(error))
        except _EXPLAINED_ERRORS as error:
            await self._abort("failure", str(error))
        except Exception as error:
            # A bug must still end the session visibly, and free its slot.
            log.exception("The session failed")
            reason = f"repocrew hit an internal error ({type(error).__name__})."
            await self._abort("failure", reason)

    async def _run(self) -> None:
        transcript = self._claim.transcript
        # These run in the background, so that they do not delay the first model call.
        beginning = asyncio.create_task(self._report.begin())
        status = asyncio.create_task(self._report.keep_status(transcript))
        try:
            ctx = await open_context(
                self._services, self._session, self._repo, self._outbox, self._claim.edits
            )
            if "run_command" in ctx.agent.granted_tools:
                ctx.progress.node = self._claim.node_id
            journal = Journal(ctx, transcript, self._winding_down)
            outcome: Stop | MustWait
            try:
                outcome = await self._work(ctx, journal)
            except MustWait as wait:
                outcome = wait
            with suppress(Unavailable):
                await beginning
        finally:
            beginning.cancel()
            status.cancel()
            await asyncio.gather(beginning, status, return_exceptions=True)
        await self._outbox.drain()
        journal.count_time()
        ctx.progress = self._services.redact(ctx.progress)
        if isinstance(outcome, MustWait):
            await self._pause(ctx, outcome.for_session)
        else:
            await self._finish(ctx, await as_ended(ctx, outcome))

    async def _work(self, ctx: SessionContext, journal: Journal) -> Stop:
        """Drives the agent until it stops, then makes the closing calls."""
        if not ctx.policy.enabled:
            raise Stopped("cancelled", PAUSED)
        transcript, model = journal.transcript, ModelCaller(ctx, journal)
        async with AsyncExitStack() as stack:
            tools, extensions = await set_up_tools(ctx, model, self._lifecycle, stack)
            gate = Gate(ctx, journal, tools, extensions)
            try:
                async with open_driver(ctx, journal, gate, model, extensions) as driver:
                    await _drive(ctx, transcript, driver)
            except Stopped as stopped:
                await journal.record(Stop(conclusion=stopped.conclusion, reason=stopped.reason))
            stop = transcript.stop
            assert stop
            await _retry_outages()(close, ctx, gate, transcript, stop)
            for extension in extensions:
                await extension.on_end(stop.conclusion)
        return stop

    async def _pause(self, ctx: SessionContext, for_session: int | None) -> None:
        paused = self._session.model_copy(update={"progress": ctx.progress})
        if for_session:
            await self._db.write(self._lifecycle.wait_for_session, paused, for_session)
        else:
            await self._report.request_approval()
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

    async def _abort(self, conclusion: Conclusion, reason: str) -> None:
        """Ends the session from its stored state. That queues a round which reports the end."""
        reason = self._services.redact(reason)
        await self._db.write(self._lifecycle.abort, self._session, reason, conclusion)

    async def _report_end(self) -> None:
        """Reports a session that was cancelled or aborted, or that ended during an outage."""
        await self._report.end_as_stored(self._claim.edits)
        await self._db.write(lease.update_session, self._session, reported=True)
        await remove_folder(self._services.sandbox, self._session)

    async def _check_may_write(self) -> None:
        # If this node froze during the check, the answer may be out of date.
        fresh_for = self._services.settings.node_timeout_seconds / 2
        while True:
            asked = time.monotonic()
            await self._db.read(self._check_lease_and_pause)
            if self._db.is_sqlite or time.monotonic() - asked < fresh_for:
                return

    def _check_lease_and_pause(self, db: sa.Connection) -> None:
        session, environment = self._session, self._services.catalog.environment
        lease.check(db, session)
        if session.is_live and not policy_of(db, environment, session.repository).enabled:
            raise Stopped("cancelled", PAUSED)


async def _drive(ctx: SessionContext, transcript: Transcript, driver: Driver) -> None:
    minutes = ctx.policy.max_session_minutes
    clock = asyncio.timeout(60 * minutes - ctx.progress.seconds if minutes else None)
    try:
        async with clock:
            while transcript.stop is None:
                await _advance(ctx, driver)
    except TimeoutError:
        if not clock.expired():
            raise
        reason = f"The session reached its limit of {plural(minutes, 'minute')}."
        raise _OutOfTime(await driver.interrupted(reason)) from None
    except Unavailable:
        raise
    except _EXPLAINED_ERRORS as error:
        raise Stopped("failure", str(error)) from error


async def _advance(ctx: SessionContext, driver: Driver) -> None:
    """Raises `Unavailable` if GitHub is down, so that the engine wait and repeats the round.

    A request that keeps failing while GitHub answers others fails the session instead.
    """

    async def check_github(_: object) -> None:
        await ctx.repo.git.head(ctx.session.repository.default_branch)

    try:
        await _retry_outages(before_sleep=check_github, reraise=False)(driver.advance)
    except RetryError as tries:
        error = tries.last_attempt.exception()
        if isinstance(error, FetchUnavailable):
            raise error from None
        raise Stopped("failure", str(error)) from error
