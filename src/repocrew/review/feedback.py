"""The findings that agents have posted on a pull request, and what writers made of them."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa
from cachetools import LRUCache

from repocrew.github import Repo, ReviewComment, User
from repocrew.github.memo import Memo
from repocrew.review.history import PastReview
from repocrew.review.repeats import StoredFinding
from repocrew.review.replies import meaning_of
from repocrew.store import sessions, writes
from repocrew.store.models import Session
from repocrew.text.offload import offloaded
from repocrew.triggers.access import is_writer


@dataclass(frozen=True)
class PostedFinding:
    agent: str
    finding: StoredFinding
    # The commit that was reviewed.
    head: str
    # An outsider or a bot wrote what the agent read, and so may have dictated the finding's words.
    untrusted: bool
    # A later review said that it is fixed.
    called_fixed: bool

    @property
    def marker(self) -> str:
        return self.finding.marker(self.agent)


@dataclass(frozen=True)
class FindingThread:
    posted: PostedFinding
    first: ReviewComment
    replies: Sequence[ReviewComment]


@dataclass(frozen=True)
class Rejection:
    writer: str
    # None for a 👎 without words.
    reply: ReviewComment | None


def posted_findings(db: sa.Connection, repository_id: int, number: int) -> list[PostedFinding]:
    by_id = {session.id: session for session in sessions.on_item(db, repository_id, number)}
    posted = []
    for agent in dict.fromkeys(session.agent for session in by_id.values()):
        reviews = [
            (by_id[write.session_id], PastReview.model_validate(write.details), write.result)
            for write in writes.reviews_by(db, repository_id, number, agent)
            if write.session_id in by_id
        ]
        fixed = {name for _, review, _ in reviews for name in review.resolved}
        posted += [
            PostedFinding(
                agent, finding, review.head, _read_untrusted_text(session), finding.id in fixed
            )
            for session, review, arrived in reviews
            if arrived
            for finding in review.findings
        ]
    return posted


def _read_untrusted_text(session: Session) -> bool:
    standing, item = session.origin.standing, session.origin.event.item
    by_bot = item is not None and item.author.endswith("[bot]")
    return standing.restricted or standing.outsider_item or by_bot


class FeedbackReader:
    """Reads replies and reactions to findings. Only those of people with write access count."""

    def __init__(self, repo: Repo, number: int, bot_login: str, banned: Collection[str]) -> None:
        self._repo = repo
        self._number = number
        self._bot_login = bot_login
        self._banned = banned
        self._roles: Memo[str, str] = Memo(LRUCache(1024))

    async def threads(self, findings: Sequence[PostedFinding]) -> list[FindingThread]:
        """Findings in a review's body have no thread."""
        if not findings:
            return []
        by_marker = {posted.marker: posted for posted in findings}
        comments = await self._repo.reviews.comments(self._number)
        replies = defaultdict(list)
        for comment in comments:
            replies[comment.in_reply_to_id].append(comment)
        return [
            FindingThread(by_marker[marker], first, replies[first.id])
            for first in replies[None]
            if (marker := first.marker(self._bot_login) or "") in by_marker
        ]

    async def rejection(self, thread: FindingThread) -> Rejection | None:
        """The newest reply that takes a side decides. Without one, a 👎 does."""
        for reply in reversed(thread.replies):
            if await self._is_writer(reply.author):
                meaning = await offloaded(partial(meaning_of, reply.body), reply.body)
                if meaning.disputes:
                    return Rejection(reply.author.login, reply)
                if meaning.concedes:
                    return None
        if not thread.first.thumbs_down:
            return None
        for user in await self._repo.reviews.thumbs_down(thread.first.id):
            if await self._is_writer(user):
                return Rejection(user.login, None)
        return None

    async def rejections(self, threads: Sequence[FindingThread]) -> dict[str, Rejection]:
        """Keyed by the findings' markers."""
        found = await asyncio.gather(*map(self.rejection, threads))
        return {t.posted.marker: each for t, each in zip(threads, found, strict=True) if each}

    async def _is_writer(self, user: User) -> bool:
        if user.is_bot or user.login.lower() in self._banned:
            return False
        return is_writer(await self._roles.get(user.login, lambda: self._repo.role(user.login)))
