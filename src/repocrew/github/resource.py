"""The base of a repository's groups of operations, such as issues and checks."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from repocrew.github.client import ApiClient
from repocrew.github.markers import Intent, with_marker
from repocrew.github.models import AuthoredText, Identity, RepositoryInfo

P = TypeVar("P", bound=AuthoredText)


@dataclass(frozen=True, slots=True)
class RepoContext:
    api: ApiClient
    """Its paths are relative to the repository."""
    repository_id: int
    full_name: str
    identity: Callable[[], Awaitable[Identity]]


class Resource:
    def __init__(self, context: RepoContext) -> None:
        self._context = context
        self._api = context.api

    async def _current_name(self) -> str:
        """Filters need the current name: unlike paths, they do not follow a rename."""
        return (await self._api.get("", RepositoryInfo)).full_name

    async def _post_once(
        self,
        path: str,
        fields: dict[str, Any],
        result_type: type[P],
        intent: Intent,
        listing: Callable[[], AsyncIterator[P]],
    ) -> P:
        """Posts `fields` with the marker in their body, unless `listing` shows the post."""

        async def find() -> P | None:
            bot = (await self._context.identity()).bot_login
            async for post in listing():
                if post.marker(bot) == intent.marker:
                    return post
            return None

        marked = {**fields, "body": with_marker(fields["body"], intent.marker)}
        return await self._api.write_once(
            "POST", path, marked, result_type, find=find, intent=intent
        )
