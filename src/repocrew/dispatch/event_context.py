"""The event being dispatched. Facts are fetched from GitHub on demand, and only once."""

import logging
from collections.abc import Iterable

from cachetools import LRUCache

from repocrew.github import Changes, CheckReport, NotFound, Refused
from repocrew.github.memo import Memo
from repocrew.github.snapshots import item_of
from repocrew.posting.outbox import Outbox
from repocrew.services import Services
from repocrew.sessions.lease import Superseded
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.store import approvals, deliveries
from repocrew.store.deliveries import Delivery
from repocrew.store.models import Session
from repocrew.triggers.access import is_writer
from repocrew.triggers.events import Event, Item

log = logging.getLogger(__name__)


class TooEarly(Exception):
    """A delivery arrived before the thing it refers to is visible, and must be retried."""


def paths_of(changes: Changes) -> set[str]:
    """A renamed file counts under both of its names."""
    return {name for f in changes.files for name in (f.filename, f.previous_filename) if name}


class EventContext:
    def __init__(
        self, services: Services, lifecycle: Lifecycle, delivery: Delivery, event: Event, slug: str
    ) -> None:
        self.services = services.within(event.repository)
        self.lifecycle = lifecycle
        self.db = services.db
        self.delivery = delivery
        self.event = event
        self.slug = slug
        self.bot_login = f"{slug}[bot]"
        self.repo = services.repo(event.repository).guarded(self._check_not_finished)
        self.outbox = Outbox(services.db, self.repo, delivery.id)
        self._roles: Memo[str, str] = Memo(LRUCache(1024))
        self._item_now: Memo[None, Item] = Memo(LRUCache(1))

    @property
    def item(self) -> Item:
        assert self.event.item
        return self.event.item

    @property
    def is_our_own(self) -> bool:
        return self.event.actor == self.bot_login

    @property
    def is_deferred(self) -> bool:
        """Whether the delivery is being dispatched again, for agents that were busy before."""
        return self.delivery.outcome is not None

    async def role(self, login: str) -> str:
        return await self._roles.get(login.lower(), lambda: self.repo.role(login))

    async def by_writer(self) -> bool:
        """Whether a person with write access did this."""
        return not self.event.by_bot and is_writer(await self.role(self.event.actor))

    async def item_now(self) -> Item:
        """The item as GitHub has it now, which may be newer than the event."""
        return await self._item_now.get(None, self._fetch_item)

    async def has_seen_head(self, head_sha: str) -> bool:
        """Whether a delivery with this head commit has been dispatched already."""
        repository_id = self.event.repository.id
        earlier = await self.db.read(deliveries.history, repository_id, self.item.number, 100)
        pulls = [each.content.pull for each, _ in earlier if isinstance(each.content, Event)]
        return any(pull and pull.head_sha == head_sha for pull in pulls)

    async def awaiting_approval(self, among: Iterable[Session]) -> set[int]:
        """Goes by the requests, since people see one before its session's state changes."""
        pending = await self.db.read(approvals.pending, [each.id for each in among])
        return {each.session_id for each in pending}

    async def changes(self) -> Changes:
        pull = self.item.pull
        assert pull
        return await self.repo.pulls.changes(
            self.item.number, pull.base_sha, pull.head_sha, pull.changed_files
        )

    async def post_check(self, name: str, sha: str, report: CheckReport) -> None:
        write = self.outbox.intent("check", self.event.number, name)
        await self.outbox.once(
            write, lambda intent: self.repo.checks.create(name, sha, report, intent)
        )

    async def reply(self, topic: object, text: str) -> None:
        """Answers where the event happened, once for each topic."""
        write = self.outbox.intent("notice", self.item.number, topic)
        thread_id = self.event.post.thread_id if self.event.post else None
        try:
            await self.outbox.comment(write, self.services.redact(text), thread_id)
        except (Refused, NotFound) as error:
            log.warning("GitHub refused a reply: %s", error)

    async def _fetch_item(self) -> Item:
        """GitHub's API can lag behind its deliveries. In that case the delivery's state is used."""
        event, item = self.event, self.item
        fetched = await (self.repo.pulls if item.is_pull else self.repo.issues).get(item.number)
        # The time of a post or a run says nothing of when the item last changed.
        lags = not (event.post or event.run) and fetched.updated_at < event.at
        return item if lags else item_of(fetched)

    async def _check_not_finished(self) -> None:
        """Another node may have finished this delivery while this one was frozen."""
        if await self.db.read(deliveries.outcome_of, self.delivery.id) != self.delivery.outcome:
            raise Superseded
