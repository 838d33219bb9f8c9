"""One event being looked into. GitHub is asked only what a decision needs, and each thing once."""

import logging

from cachetools import LRUCache

from repocrew.github import Changes, NotFound, Refused
from repocrew.github.memo import Memo
from repocrew.services import Services
from repocrew.store.deliveries import Delivery
from repocrew.tools.outbox import Outbox
from repocrew.tools.rendering import item_of
from repocrew.triggers.access import is_writer
from repocrew.triggers.events import Event, Item

log = logging.getLogger(__name__)


class Inquiry:
    def __init__(self, services: Services, delivery: Delivery, event: Event, slug: str) -> None:
        self.services = services
        self.db = services.db
        self.delivery = delivery
        self.event = event
        self.slug = slug
        self.bot_login = f"{slug}[bot]"
        self.repo = services.repo(event.repository)
        self.outbox = Outbox(services.db, self.repo, delivery.id)
        self._roles: Memo[str, str] = Memo(LRUCache(1024))
        self._pull: Memo[None, Item] = Memo(LRUCache(1))

    @property
    def item(self) -> Item:
        assert self.event.item
        return self.event.item

    @property
    def is_our_own(self) -> bool:
        return self.event.actor == self.bot_login

    async def role(self, login: str) -> str:
        return await self._roles.get(login.lower(), lambda: self.repo.role(login))

    async def by_writer(self) -> bool:
        """Whether a person with write access did this."""
        return not self.event.by_bot and is_writer(await self.role(self.event.actor))

    async def pull_now(self) -> Item:
        async def fetch() -> Item:
            return item_of(await self.repo.pulls.get(self.item.number))

        return await self._pull.get(None, fetch)

    async def changes(self) -> Changes:
        pull = self.item.pull
        assert pull
        return await self.repo.pulls.changes(
            self.item.number, pull.base_sha, pull.head_sha, pull.changed_files
        )

    async def reply(self, topic: object, text: str) -> None:
        """Answers where the event happened, once for each topic."""
        write = self.outbox.intent("notice", self.item.number, topic)
        thread_id = self.event.post.thread_id if self.event.post else None
        try:
            await self.outbox.comment(write, self.services.redact(text), thread_id)
        except (Refused, NotFound) as error:
            log.warning("GitHub refused a reply: %s", error)
