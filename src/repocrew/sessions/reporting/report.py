"""What people see of a session on GitHub: its check run, its status, its requests and its end."""

import asyncio
from collections.abc import Collection, Sequence

from repocrew.github import CheckReport, CheckRun, Intent, Repo
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.sessions.reporting.approval_text import BUTTONS, request_text
from repocrew.sessions.reporting.notices import Notices, refusal_logged
from repocrew.sessions.reporting.receipt import check_conclusion, headline, receipt, safe_line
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
        self._may_comment = session.number is not None and not session.answers_a_caller
        self._is_automatic_review = session.origin.trigger == "pull_request"

    async def begin(self) -> None:
        working = self._in_progress()
        await asyncio.gather(self._show_check(working, update=False), self._collapse_request())

    async def keep_status(self, transcript: Transcript) -> None:
        """Runs until cancelled. An automatic review has its check, and does not comment."""
        shown = None
        while self._may_comment:
            await asyncio.sleep(STATUS_INTERVAL_SECONDS)
            stored = await self._services.db.read(sessions.get, self._session.id)
            waiting = safe_line(stored.progress.waiting_for)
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

    async def request_approval(self) -> None:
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
        """Adds the receipt to an existing check or comment, and posts it only if there is none."""
        receipt_text = self._services.redact(receipt(ended, uncommitted))
        reason = self._services.redact(safe_line(ended.reason))
        full_text = f"**{headline(ended)}.** {reason}\n\n{receipt_text}"
        if ended.origin.event.is_unattended:
            await self._end_unattended(ended, full_text)
            return
        succeeded = ended.conclusion == "success"
        summary = ended.progress.summary if succeeded else reason
        check = CheckReport(
            title=headline(ended),
            summary=f"{summary}\n\n{receipt_text}".lstrip("\n"),
            conclusion=check_conclusion(ended),
        )
        reply = ended.progress.last_reply
        in_answer = succeeded and reply is not None and reply.has_receipt
        status = f"**{headline(ended)}.**" if in_answer else full_text
        in_check, in_status = await asyncio.gather(
            self._show_check(check), self._notices.update_status(status)
        )
        # Someone who asked for the session is watching the conversation, not the checks.
        is_seen = in_status or (in_check and (succeeded or self._is_automatic_review))
        if is_seen or in_answer or not self._may_comment:
            return
        # On a pull request the reply may be a review, or lie in a thread.
        if reply and ended.origin.event.pull is None:
            is_seen = await self._notices.append_to(reply, receipt_text if succeeded else full_text)
        if not is_seen:
            await self._notices.post_end(full_text)

    async def _end_unattended(self, ended: Session, full_text: str) -> None:
        """A schedule will run again, so its failures are reported only when it stops."""
        if ended.parent_id or ended.conclusion in {"cancelled", "rejected"}:
            return
        failed = ended.conclusion != "success"
        if ended.origin.event.kind == "scheduled":
            run = ended.repository.id, ended.agent, ended.id
            if await self._services.db.write(schedules.count_run, *run, failed=failed):
                await self._notices.post_end(f"{SCHEDULE_STOPPED}\n\nThe last run: {full_text}")
        elif failed:
            await self._notices.post_end(full_text)

    async def end_as_stored(self, uncommitted: Collection[str]) -> None:
        """Reports a session that ended before this round began."""
        await self._collapse_request()
        await self.end(self._session, uncommitted)

    async def _collapse_request(self) -> None:
        if self._history:
            await self._notices.collapse(self._history[-1])

    async def _show_check(self, check: CheckReport, *, update: bool = True) -> bool:
        """Returns False if there is no pull request, or if GitHub refuses."""
        session = self._session
        if (pull := session.origin.event.pull) is None:
            return False
        if url := self._services.settings.public_url:
            check = check.model_copy(update={"details_url": f"{url}/sessions/{session.id}"})
        identity = check_identity(session, self._history)
        # A check that an earlier try has created still shows that try's text.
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
