"""The one issue in which an agent reports on its unattended sessions."""

import sqlalchemy as sa

from repocrew.github import Intent, Issue, NotFound, Repo
from repocrew.posting.outbox import Outbox
from repocrew.posting.sanitizer import heading
from repocrew.store import repositories, sessions, writes
from repocrew.store.database import Database
from repocrew.store.models import Posted, Session
from repocrew.store.writes import Write
from repocrew.text.digest import digest

NO_REPORT = "This agent has no report yet. It asks for approval, and tells of trouble, below."


def report_issue_of(db: sa.Connection, repository_id: int, agent: str) -> int | None:
    write = writes.latest(db, repository_id, "report", agent)
    return write.result.number if write and write.result else None


async def paused_report_issue(db: Database, repo: Repo, agent: str) -> int | None:
    """The issue's number if it is paused. One that is gone cannot be resumed, so it is ignored."""
    write = await db.read(writes.latest, repo.id, "report", agent)
    posted = write.result if write else None
    if posted is None or posted.number is None:
        return None
    is_paused = await db.read(repositories.is_paused, repo.id, posted.number)
    return posted.number if is_paused and await _find_issue(repo, posted) else None


def reporting_session(db: sa.Connection, session: Session) -> Session:
    """A delegate that answers its caller uses the caller's issue."""
    while session.answers_a_caller and session.parent_id:
        session = sessions.get(db, session.parent_id)
    return session


class ReportIssue:
    def __init__(self, db: Database, repo: Repo, outbox: Outbox, session: Session) -> None:
        self._db = db
        self._repo = repo
        self._outbox = outbox
        self._session = session

    async def open(self, body: str | None = None) -> Posted:
        """Creates or reopens the issue. A `body` replaces its text."""
        agent = (await self._db.read(reporting_session, self._session)).definition
        title = f"Report from {agent.display_name}"
        first_body = body or f"{heading(agent)}\n\n{NO_REPORT}"

        async def create(intent: Intent) -> Issue:
            return await self._repo.issues.create(title, first_body, intent)

        earlier = await self._db.read(writes.latest, self._repo.id, "report", agent.handle)
        write = earlier or self._creation(agent.handle, replaces=None)
        posted = write.result or await self._outbox.once(write, create)
        if earlier and not await self._update(posted, body):
            posted = await self._outbox.once(self._creation(agent.handle, posted.number), create)
        await self._db.write(sessions.update, self._session.id, report_issue=posted.number)
        return posted

    async def _update(self, posted: Posted, body: str | None) -> bool:
        """Returns False if the issue is gone."""
        if (issue := await _find_issue(self._repo, posted)) is None:
            return False
        if body or issue.state != "open":
            await self._repo.issues.update(issue.number, body=body, state="open")
        return True

    def _creation(self, agent: str, replaces: int | None) -> Write:
        """The write belongs to no session, so a cancelled one never leads to a second issue."""
        return Write(
            key=digest("report", self._repo.id, agent, replaces),
            session_id=None,
            repository_id=self._repo.id,
            number=None,
            kind="report",
            subject=agent,
        )


async def _find_issue(repo: Repo, posted: Posted) -> Issue | None:
    """Returns None if the issue was deleted, or moved to another repository."""
    assert posted.number
    try:
        issue = await repo.issues.get(posted.number)
    except NotFound:
        return None
    return issue if issue.id == posted.id else None
