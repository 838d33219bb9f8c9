"""What people see of a session on GitHub: its check run, its status, its requests and its end."""

import asyncio
from collections.abc import Collection, Sequence

from repocrew.github import CheckReport, CheckRun, Intent, Repo
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.sessions.reporting.approval_text import BUTTONS, request_text
from repocrew.sessions.reporting.notices import Notices, refusal_logged
from repocrew.sessions.reporting.receipt import as_text, check_conclusion, headline, receipt
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.store import approvals, schedules, sessions
from repocrew.store.approvals import Approval
from repocrew.store.models import Session
from repocrew.text.digest import digest

STATUS_INTERVAL_SECONDS = 20
SCHEDULE_STOPPED = (
    f"**This agent's schedule has stopped after {schedules.MAX_FAILURES} failed runs in a row.** "
    "To start it again, comment `/crew resume` here, or change the agent."
)


def check_identity(session: Session, history: Sequence[Approval]) -> str:
    """A check run ends when the session pauses, so each decision calls for a new one."""
    decided = sum(approval.state != "pending" for approval in history)
    return digest(session.progress.instruction, decided)


class Report:
    def __init__(
        self,
        services: Services,
        session: Session,
        repo: Repo,
        outbox: Outbox,
        history: Sequence[Approval],
    ) -> None:
        """`history` holds the session's approvals as this round began."""
        self._services = services
        self._session = session
        self._repo = repo
        self._outbox = outbox
        self._history = history
        self._notices = Notices(services, session, repo, outbox)
        self._speaks = session.number is not None and not session.answers_a_caller
        self._is_automatic_review = session.origin.trigger == "pull_request"

    async def begin(self) -> None:
        working = self._in_progress()
        await asyncio.gather(self._show_check(working, update=False), self._collapse_request())

    async def keep_status(self, transcript: Transcript) -> None:
        """Runs until cancelled. An automatic review has its check, and does not comment."""
        shown = None
        while self._speaks:
            await asyncio.sleep(STATUS_INTERVAL_SECONDS)
            stored = await self._services.db.read(sessions.get, self._session.id)
            waiting = as_text(stored.progress.waiting_for)
            if self._is_automatic_review:
                text = waiting
                if text != (shown or ""):
                    await self._show_check(self._in_progress(waiting))
            else:
                counts = f"Turns so far: {transcript.turns}; calls: {len(transcript.results)}."
                text = waiting or f"Working. {counts}"
                if text != shown:
                    await self._notices.show_status(text)
            shown = text

    def _in_progress(self, waiting: str = "") -> CheckReport:
        if waiting:
            return CheckReport(title="Waiting for the model", summary=waiting)
        return CheckReport(title="Working", summary=f"Session {self._session.id} is running.")

    async def ask(self) -> None:
        """Announces the approval that the session has just requested."""
        for approval in await self._services.db.read(approvals.pending, [self._session.id]):
            text = request_text(self._session, approval)
            check = CheckReport(
                title="Waiting for approval",
                summary=text,
                conclusion="action_required",
                actions=BUTTONS,
            )
            await asyncio.gather(self._notices.request(approval, text), self._show_check(check))
        await self._notices.update_status("Waiting for approval.")

    async def end(self, ended: Session, uncommitted: Collection[str]) -> None:
        """The receipt goes into what is there already; a comment of its own is the last resort."""
        slip, reason = self._services.redact([receipt(ended, uncommitted), as_text(ended.reason)])
        words = f"**{headline(ended)}.** {reason}\n\n{slip}"
        if ended.origin.event.is_unattended:
            await self._end_unattended(ended, words)
            return
        succeeded = ended.conclusion == "success"
        check = CheckReport(
            title=headline(ended),
            summary=f"{ended.progress.summary if succeeded else reason}\n\n{slip}".lstrip("\n"),
            conclusion=check_conclusion(ended),
        )
        reply = ended.progress.last_reply
        in_answer = succeeded and reply is not None and reply.has_receipt
        status = f"**{headline(ended)}.**" if in_answer else words
        in_check, in_status = await asyncio.gather(
            self._show_check(check), self._notices.update_status(status)
        )
        # Someone who asked for the session is watching the conversation, not the checks.
        is_seen = in_status or (in_check and (succeeded or self._is_automatic_review))
        if is_seen or in_answer or not self._speaks:
            return
        # On a pull request the reply may be a review, or lie in a thread.
        if reply and ended.origin.event.pull is None:
            is_seen = await self._notices.fold_into(reply, slip if succeeded else words)
        if not is_seen:
            await self._notices.post_end(words)

    async def _end_unattended(self, ended: Session, words: str) -> None:
        """A schedule will run again, so it tells of its failures only when it gives up."""
        if ended.parent_id or ended.conclusion in {"cancelled", "rejected"}:
            return
        failed = ended.conclusion != "success"
        if ended.origin.event.kind == "scheduled":
            run = ended.repository.id, ended.agent, ended.id
            if await self._services.db.write(schedules.count_run, *run, failed=failed):
                await self._notices.post_end(f"{SCHEDULE_STOPPED}\n\nThe last run: {words}")
        elif failed:
            await self._notices.post_end(words)

    async def end_from_outside(self, uncommitted: Collection[str]) -> None:
        await self._collapse_request()
        await self.end(self._session, uncommitted)

    async def _collapse_request(self) -> None:
        if self._history:
            await self._notices.collapse(self._history[-1])

    async def _show_check(self, check: CheckReport, *, update: bool = True) -> bool:
        """False if there is no pull request, or GitHub refuses."""
        session = self._session
        if (pull := session.origin.event.pull) is None:
            return False
        if url := self._services.settings.public_url:
            check = check.model_copy(update={"details_url": f"{url}/sessions/{session.id}"})
        identity = check_identity(session, self._history)
        is_current = False

        async def create(intent: Intent) -> CheckRun:
            nonlocal is_current
            is_current = not intent.maybe_sent
            return await self._repo.checks.create(session.agent, pull.head_sha, check, intent)

        with refusal_logged():
            write = self._outbox.intent("check", session.number, identity, subject=identity)
            posted = await self._outbox.once(write, create)
            if update and not is_current:
                await self._repo.checks.update(posted.id, check)
            return True
        return False
