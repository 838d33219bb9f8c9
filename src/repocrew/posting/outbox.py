"""Makes each write to GitHub happen once, through crashes, retries and cancellation."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from repocrew.github import AuthoredText, CheckRun, Comment, Intent, NotFound, Refused, Repo
from repocrew.store import writes
from repocrew.store.database import Database
from repocrew.store.models import Posted
from repocrew.store.writes import Write
from repocrew.text.digest import digest

Send = Callable[[Intent], Awaitable[AuthoredText | CheckRun]]


class Outbox:
    def __init__(self, db: Database, repo: Repo, owner: str, session_id: int | None = None) -> None:
        """`owner` is a session's token or a delivery's id. It is part of each write's key."""
        self._db = db
        self._repo = repo
        self._owner = owner
        self._session_id = session_id
        self._in_flight: set[asyncio.Task[Posted]] = set()

    def intent(self, kind: str, number: int | None, *identity: object, **facts: Any) -> Write:
        """Writes with the same kind, item and identity count as one write."""
        return Write(
            key=digest(self._owner, kind, number, *identity),
            session_id=self._session_id,
            repository_id=self._repo.id,
            number=number,
            kind=kind,
            **facts,
        )

    async def once(self, write: Write, send: Send) -> Posted:
        # A write that was sent is never cancelled, so that its result is stored for the next round.
        task = asyncio.create_task(self._send(write, send))
        self._in_flight.add(task)
        task.add_done_callback(self._forget_task)
        return await asyncio.shield(task)

    async def comment(self, write: Write, body: str, thread_id: int | None = None) -> Posted:
        number = write.number
        assert number is not None

        async def send(intent: Intent) -> Comment:
            if thread_id:
                return await self._repo.reviews.reply(number, thread_id, body, intent)
            return await self._repo.issues.comment(number, body, intent)

        return await self.once(write, send)

    async def record_author(self, kind: str, number: int | None, subject: str) -> None:
        """Records who is about to make a write that can carry no marker, such as a label."""
        write = self.intent(kind, number, subject, subject=f"{number}:{subject.casefold()}")
        await self._db.write(writes.replace, write)

    async def drain(self) -> None:
        """Waits for the writes that outlived their cancelled callers."""
        if self._in_flight:
            await asyncio.wait(self._in_flight)

    async def _send(self, write: Write, send: Send) -> Posted:
        earlier = await self._db.write(writes.add_intent, write)
        if earlier and earlier.result:
            return earlier.result
        try:
            sent = await send(Intent(write.key, earlier is not None, (earlier or write).created_at))
        except (Refused, NotFound) as error:
            if not error.write_may_exist:
                await self._db.write(writes.forget, write.key)
            raise
        posted = Posted(
            id=sent.id,
            number=getattr(sent, "number", None),
            url=sent.html_url,
            node_id=getattr(sent, "node_id", ""),
            created_at=getattr(sent, "created_at", None),
        )
        await self._db.write(writes.confirm, write.key, posted)
        return posted

    def _forget_task(self, task: asyncio.Task[Posted]) -> None:
        self._in_flight.discard(task)
        if not task.cancelled():
            # If the caller was cancelled, asyncio would log the error as never retrieved. It is
            # safe to drop, since the stored intent remains.
            task.exception()
