"""The comments that repocrew itself writes for a session: its status, and its requests."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from repocrew.github import NotFound, Refused, Repo, optional_writes
from repocrew.posting.outbox import Outbox
from repocrew.posting.report_issue import ReportIssue
from repocrew.posting.sanitizer import heading
from repocrew.services import Services
from repocrew.sessions.reporting.approval_text import decided_text
from repocrew.store import approvals, writes
from repocrew.store.approvals import Approval
from repocrew.store.models import Posted, Reply, Session
from repocrew.store.writes import Write

log = logging.getLogger(__name__)


@contextmanager
def refusal_logged() -> Iterator[None]:
    """A locked thread or a missing permission must not keep a session from its work or its end."""
    try:
        yield
    except (Refused, NotFound) as error:
        log.warning("GitHub refused a report: %s", error)


class Notices:
    """A method that returns a bool says whether people can now see the text."""

    def __init__(self, services: Services, session: Session, repo: Repo, outbox: Outbox) -> None:
        self._services = services
        self._session = session
        self._repo = repo
        self._outbox = outbox
        self._status = self._notice("status", session.progress.instruction)

    async def show_status(self, text: str) -> None:
        """Edits the status comment, or posts it. One that a person deleted is not posted again."""
        with optional_writes():
            if not await self.update_status(text):
                with refusal_logged():
                    await self._outbox.comment(self._status, self._with_heading(text))

    async def update_status(self, text: str) -> bool:
        if await self._services.db.read(writes.find, self._status.key):
            with refusal_logged():
                # This finds the comment, also if GitHub's answer to its posting was lost.
                posted = await self._outbox.comment(self._status, self._with_heading(text))
                await self._edit(posted.id, self._with_heading(text), self._status.key)
                return True
        return False

    async def post_end(self, text: str) -> None:
        with refusal_logged():
            write = self._notice("end", self._session.progress.instruction)
            await self._comment(write, text)

    async def append_to(self, reply: Reply, text: str) -> bool:
        with refusal_logged():
            await self._edit(reply.posted.id, f"{reply.body}\n\n{text}", reply.key)
            return True
        return False

    async def request(self, approval: Approval, text: str) -> None:
        if self._session.number is not None or self._session.origin.event.is_unattended:
            with refusal_logged():
                posted = await self._comment(self._notice(approval.id), text)
                await self._services.db.write(approvals.set_comment, approval, posted)

    async def collapse(self, approval: Approval) -> None:
        # The session may have been cancelled before it stored the comment with the approval.
        request = await self._services.db.read(writes.find, self._notice(approval.id).key)
        if request and request.result and approval.state != "pending":
            text = self._with_heading(decided_text(self._session, approval))
            with refusal_logged():
                await self._edit(request.result.id, text, request.key)
                await self._repo.issues.minimize_comment(request.result.node_id)

    def _notice(self, *identity: object) -> Write:
        return self._outbox.intent("notice", self._session.number, *identity)

    async def _comment(self, write: Write, text: str) -> Posted:
        if write.number is None:
            issue = ReportIssue(self._services.db, self._repo, self._outbox, self._session)
            write = write.model_copy(update={"number": (await issue.open()).number})
        return await self._outbox.comment(write, self._with_heading(text))

    async def _edit(self, comment_id: int, body: str, marker: str) -> None:
        await self._repo.issues.update_comment(comment_id, body, marker=marker)

    def _with_heading(self, text: str) -> str:
        return self._services.redact(f"{heading(self._session.definition)}\n\n{text}")
