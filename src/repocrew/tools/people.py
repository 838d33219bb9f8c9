"""The people around a session: whose words it may read, and whom it may notify."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar

from repocrew.github import Comment, Item, Repo, Review
from repocrew.store.models import Session
from repocrew.triggers.access import is_writer
from repocrew.triggers.events import Event

Written = TypeVar("Written", Comment, Review)


class People:
    def __init__(self, repo: Repo, session: Session, bot_login: str) -> None:
        self._repo = repo
        self._event = session.origin.event
        self._bot_login = bot_login
        agent = session.definition
        powerful = {"commit", "push_fix", "merge_base"} & agent.granted_tools or agent.secrets
        self._writers_only = bool(powerful)
        self._writers: dict[str, bool] = {}

    async def trusts(self, login: str) -> bool:
        if login == self._bot_login:
            return True
        if login not in self._writers:
            self._writers[login] = is_writer(await self._repo.role(login))
        return self._writers[login]

    async def readable(self, posts: Sequence[Written]) -> list[Written]:
        """Leaves out what outsiders wrote or edited after the trigger."""
        doubted = {post.author.login for post in posts if self._needs_trust(post)}
        await asyncio.gather(*map(self.trusts, doubted))
        return [p for p in posts if not self._needs_trust(p) or await self.trusts(p.author.login)]

    async def may_read(self, other: Item) -> bool:
        """For an item other than the session's own, whose text the delivery fixed."""
        event = self._event
        newer = other.number > (event.number or 0) and other.created_at >= event.at
        return not (newer or other.updated_at > event.at) or await self.trusts(other.author.login)

    def at_hand(self) -> set[str]:
        """Those known to be in the session's thread without asking GitHub."""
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

    def _needs_trust(self, post: Comment | Review) -> bool:
        item = self._event.item
        if self._writers_only and not (item and post.author.login == item.author):
            return True
        # GitHub does not say when a review was edited, so nothing shows that it was not.
        return isinstance(post, Review) or _after(self._event, post)


def _after(event: Event, comment: Comment) -> bool:
    """GitHub's times are whole seconds, so within the trigger's second the ids decide."""
    if comment.updated_at != _second(event.at):
        return comment.updated_at > event.at
    post = event.post
    if post is None or comment.updated_at != comment.created_at:
        return True
    if review_id := getattr(comment, "review_id", None):
        return post.review_id is None or review_id > post.review_id
    return post.kind != "comment" or comment.id > post.id


def _second(moment: datetime) -> datetime:
    return moment.replace(microsecond=0)
