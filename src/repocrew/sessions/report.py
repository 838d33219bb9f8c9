"""What people see of a session on GitHub: its check run, its status, its requests and its end."""

import asyncio
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from repocrew.github import CheckReport, CheckRun, Intent, NotFound, Refused, Repo
from repocrew.services import Services
from repocrew.sessions.receipt import as_text, check_conclusion, headline, receipt
from repocrew.sessions.requests import BUTTONS, decided_text, request_text
from repocrew.sessions.transcript import Transcript
from repocrew.store import approvals, writes
from repocrew.store.approvals import Approval
from repocrew.store.models import Reply, Session
from repocrew.store.writes import Write
from repocrew.tools.outbox import Outbox, digest
from repocrew.tools.voice import heading

log = logging.getLogger(__name__)

STATUS_INTERVAL_SECONDS = 20


def check_identity(session: Session, history: Sequence[Approval]) -> str:
    """A check run ends when the session pauses, so each decision calls for a new one."""
    decided = sum(approval.state != "pending" for approval in history)
    return digest(session.progress.instruction, decided)


@contextmanager
def _refusal_logged() -> Iterator[None]:
    """A locked thread or a missing permission must not keep a session from its work or its end."""
    try:
        yield
    except (Refused, NotFound) as error:
        log.warning("GitHub refused a report: %s", error)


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
        instruction = session.progress.instruction
        self._status = outbox.intent("notice", session.number, "status", instruction)

    async def begin(self) -> None:
        working = CheckReport(title="Working", summary=f"Session {self._session.id} is running.")
        await asyncio.gather(self._show_check(working, update=False), self._collapse_request())

    async def keep_status(self, transcript: Transcript) -> None:
        """Runs until cancelled. An automatic review has its check, and does not comment."""
        if not self._speaks or self._session.origin.trigger == "pull_request":
            return
        shown = None
        while True:
            await asyncio.sleep(STATUS_INTERVAL_SECONDS)
            text = f"Working: {transcript.turns} turns and {len(transcript.results)} calls so far."
            if text != shown:
                await self._say(text)
                shown = text

    async def ask(self) -> None:
        """Announces the approval that the session has just requested."""
        db, session = self._services.db, self._session
        for approval in await db.read(approvals.pending, [session.id]):
            text = request_text(session, approval)
            check = CheckReport(
                title="Waiting for approval",
                summary=text,
                conclusion="action_required",
                actions=BUTTONS,
            )
            await asyncio.gather(self._post_request(approval, text), self._show_check(check))
        await self._update_status("Waiting for approval.")

    async def end(self, ended: Session, uncommitted: Collection[str]) -> None:
        slip = receipt(ended, uncommitted)
        succeeded, reply = ended.conclusion == "success", ended.progress.last_reply
        lead = ended.progress.summary if succeeded else as_text(ended.reason)
        check = CheckReport(
            title=headline(ended),
            summary="\n\n".join(filter(None, [lead[:30_000], slip])),
            conclusion=check_conclusion(ended),
        )
        words = f"**{headline(ended)}.** {as_text(ended.reason)}\n\n{slip}"
        _, had_status = await asyncio.gather(self._show_check(check), self._update_status(words))
        if had_status or not self._speaks:
            return
        if ended.origin.event.pull and (succeeded or ended.origin.trigger == "pull_request"):
            return
        if not (succeeded and reply):
            await self._say(words)
        elif not reply.has_receipt:
            await self._fold_into(reply, slip)

    async def end_from_outside(self, uncommitted: Collection[str]) -> None:
        await self._collapse_request()
        await self.end(self._session, uncommitted)

    @property
    def _speaks(self) -> bool:
        return self._session.number is not None and not self._session.answers_a_caller

    async def _show_check(self, check: CheckReport, *, update: bool = True) -> None:
        session = self._session
        if (pull := session.origin.event.pull) is None:
            return
        if url := self._services.settings.public_url:
            check = check.model_copy(update={"details_url": f"{url}/sessions/{session.id}"})
        identity = check_identity(session, self._history)
        is_current = False

        async def create(intent: Intent) -> CheckRun:
            nonlocal is_current
            is_current = not intent.maybe_sent
            return await self._repo.checks.create(session.agent, pull.head_sha, check, intent)

        with _refusal_logged():
            write = self._outbox.intent("check", session.number, identity, subject=identity)
            posted = await self._outbox.once(write, create)
            if update and not is_current:
                await self._repo.checks.update(posted.id, check)

    def _request(self, approval: Approval) -> Write:
        return self._outbox.intent("notice", self._session.number, approval.id)

    async def _post_request(self, approval: Approval, text: str) -> None:
        if self._session.number is not None:
            with _refusal_logged():
                posted = await self._outbox.comment(self._request(approval), self._signed(text))
                await self._services.db.write(approvals.announced, approval, posted)

    async def _collapse_request(self) -> None:
        last = self._history[-1] if self._history else None
        if last and last.comment and last.state != "pending":
            text = self._signed(decided_text(self._session, last))
            with _refusal_logged():
                marker = self._request(last).key
                await self._repo.issues.update_comment(last.comment.id, text, marker=marker)
                await self._repo.issues.minimize_comment(last.comment.node_id)

    async def _update_status(self, text: str) -> bool:
        """False if the session has no status comment."""
        if not self._speaks or not await self._services.db.read(writes.find, self._status.key):
            return False
        await self._say(text)
        return True

    async def _say(self, text: str) -> None:
        """Posts the status comment, or edits it."""
        write = self._status
        with _refusal_logged():
            existed = await self._services.db.read(writes.find, write.key)
            posted = await self._outbox.comment(write, self._signed(text))
            if existed:
                await self._repo.issues.update_comment(
                    posted.id, self._signed(text), marker=write.key
                )

    async def _fold_into(self, reply: Reply, slip: str) -> None:
        with _refusal_logged():
            body = f"{reply.body}\n\n{slip}"
            await self._repo.issues.update_comment(reply.posted.id, body, marker=reply.key)

    def _signed(self, text: str) -> str:
        return self._services.redact(f"{heading(self._session.definition)}\n\n{text}")
