"""The people around a session: whose text it may read, and whom it may notify."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

import sqlalchemy as sa
from cachetools import LRUCache

from repocrew.agents.toolset import COMMITTING
from repocrew.github import Comment, IssueOrPull, Repo, Review
from repocrew.github.memo import Memo
from repocrew.store import deliveries
from repocrew.store.database import Database
from repocrew.store.models import Session
from repocrew.triggers.access import is_writer

Written = TypeVar("Written", Comment, Review)


class Participants:
    def __init__(self, repo: Repo, session: Session, bot_login: str, db: Database) -> None:
        self._repo = repo
        self._db = db
        self._session = session
        self._event = session.origin.event
        # GitHub's times are whole seconds.
        self._triggered_at = self._event.at.replace(microsecond=0)
        self._bot_login = bot_login
        agent = session.definition
        # `delegate` counts, since what an agent reads can reach a delegate that commits.
        powers = (COMMITTING | {"delegate"}) & agent.granted_tools
        self._writers_only = bool(powers or agent.secrets)
        self._roles: Memo[str, str] = Memo(LRUCache(1024))
        self._earlier_texts: Memo[str, set[str]] = Memo(LRUCache(64))

    async def trusts(self, login: str) -> bool:
        if login == self._bot_login:
            return True
        return is_writer(await self._roles.get(login, lambda: self._repo.role(login)))

    async def readable(self, posts: Sequence[Written]) -> list[Written]:
        """Leaves out what outsiders wrote or edited after the trigger."""
        verdicts = await asyncio.gather(*map(self._is_readable, posts))
        return [post for post, is_readable in zip(posts, verdicts, strict=True) if is_readable]

    async def may_read(self, other: IssueOrPull) -> bool:
        """Whether another item's text may be read. The session's own comes from its delivery."""
        login = other.author.login
        return (
            other.updated_at < self._triggered_at
            or await self._said_before(login, other.title, other.body)
            or await self.trusts(login)
        )

    async def may_read_unasked(self, other: IssueOrPull) -> bool:
        """Whether an item may be put in the prompt unasked. The rule is that for comments."""
        if self._needs_write_access(other.author.login):
            return await self.trusts(other.author.login)
        return await self.may_read(other)

    def known_logins(self) -> set[str]:
        """The people in the session's thread whom the event names, so that GitHub is not asked."""
        item = self._event.item
        logins = {self._event.actor, *((item.author, *item.assignees) if item else ())}
        return {login.lower() for login in logins}

    async def in_thread(self, number: int) -> set[str]:
        item = await self._repo.issues.get(number)
        posts: list[Comment | Review] = [*await self._repo.issues.comments(number)]
        if item.is_pull:
            posts += await self._repo.reviews.all(number)
        authors = (item.author, *item.assignees, *(post.author for post in posts))
        return {author.login.lower() for author in authors}

    async def _is_readable(self, post: Comment | Review) -> bool:
        login = post.author.login
        if self._needs_write_access(login):
            return await self.trusts(login)
        return await self._predates_trigger(post) or await self.trusts(login)

    def _needs_write_access(self, login: str) -> bool:
        """An agent that can commit or holds secrets reads only writers and the item's author."""
        item = self._event.item
        return self._writers_only and not (item and login == item.author)

    async def _predates_trigger(self, post: Comment | Review) -> bool:
        if isinstance(post, Comment) and post.updated_at != self._triggered_at:
            return post.updated_at < self._triggered_at
        trigger, review_id = self._event.post, getattr(post, "review_id", None)
        if trigger and review_id and review_id == trigger.review_id:
            return True  # It was submitted along with the trigger.
        return await self._said_before(post.author.login, post.body)

    async def _said_before(self, login: str, *texts: str) -> bool:
        """Whether a delivery carried exactly this text before the trigger.

        GitHub's timestamps are not enough: a review has none for its last edit, an item's changes
        with every label, and all are whole seconds.
        """
        said = await self._earlier_texts.get(login, lambda: self._db.read(self._texts_by, login))
        return all(text in said for text in texts if text)

    def _texts_by(self, db: sa.Connection, login: str) -> set[str]:
        session = self._session
        trigger = deliveries.get(db, session.origin.delivery_id or "")
        trigger_time = self._triggered_at, trigger.received_at if trigger else session.created_at
        texts = set()
        for event, arrival in deliveries.events_by(
            db, self._repo.id, login, until=session.created_at
        ):
            if (event.at.replace(microsecond=0), arrival) > trigger_time:
                continue
            if event.post:
                texts.add(event.post.body)
            if event.item:
                texts |= {event.item.title, event.item.body}
        return texts
