"""Typed reads, paged listings and writes, made for one caller."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel, Field, create_model
from tenacity import RetryCallState, retry_if_exception_type, wait_none
from yarl import URL

from repocrew.github.errors import GitHubError, ResponseLost
from repocrew.github.http import ApiRequest, Caller, HttpClient
from repocrew.github.markers import Intent
from repocrew.github.pacing import backoff
from repocrew.github.responses import ApiResponse

T = TypeVar("T")
Query = Mapping[str, str | int | None]

PAGE_SIZE = 100
REQUEST_SECONDS = 10
"""GitHub aborts any request after this long."""
SETTLE_SECONDS = 1
"""How long a write whose response was lost is given to appear in GitHub's listings."""


def without_none(**fields: Any) -> dict[str, Any]:
    """Drops the fields that are None, since GitHub clears a field that is sent as null."""
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class ApiClient:
    http: HttpClient
    caller: Caller
    prefix: str = ""

    def url(self, path: str, query: Query | None = None) -> URL:
        """`path` is already quoted."""
        address = f"{self.http.urls.rest}{self.prefix}{path}"
        if query and (fields := without_none(**query)):
            address += "?" + urlencode(fields, errors="replace", quote_via=quote)
        return URL(address, encoded=True)

    async def send(self, request: ApiRequest) -> ApiResponse:
        return await self.http.send(self.caller, request)

    async def get(
        self,
        path: str,
        result_type: type[T],
        query: Query | None = None,
        *,
        conditional: bool = True,
    ) -> T:
        request = ApiRequest("GET", self.url(path, query), conditional=conditional)
        return (await self.send(request)).parse(result_type)

    async def paginate(
        self, path: str, item: type[T], query: Query | None = None, *, key: str | None = None
    ) -> AsyncIterator[T]:
        """Yields a listing's items page by page. `key` names the list within a page."""
        url = self.url(path, {"per_page": PAGE_SIZE, **(query or {})})
        while True:
            response = await self.send(ApiRequest("GET", url, conditional=True))
            items = _items(response, item, key)
            if response.from_cache and len(items) == PAGE_SIZE and not response.next_query:
                # A full last page keeps its ETag even when another page is added after it.
                response = await self.send(ApiRequest("GET", url))
                items = _items(response, item, key)
            for entry in items:
                yield entry
            if not response.next_query:
                return
            url = URL(f"{self.url(path)}?{response.next_query}", encoded=True)

    async def get_all(
        self, path: str, item: type[T], query: Query | None = None, *, key: str | None = None
    ) -> list[T]:
        return [entry async for entry in self.paginate(path, item, query, key=key)]

    async def write(self, method: str, path: str, body: Any = None) -> ApiResponse:
        """Sends a write that does no harm if it is carried out twice."""
        return await self.send(ApiRequest(method, self.url(path), body, writes=True))

    async def write_once(
        self,
        method: str,
        path: str,
        body: Any,
        result_type: type[T],
        *,
        find: Callable[[], Awaitable[T | None]],
        intent: Intent | None = None,
    ) -> T:
        """Sends a write, and repeats it only after `find` has shown that it had no effect."""
        if intent and intent.maybe_sent and (found := await self._find_earlier(find)):
            return found
        request = ApiRequest(method, self.url(path), body, writes=True, repeatable=False)
        policy = self.http.retry_policy

        async def send_or_find(state: RetryCallState) -> T:
            try:
                return (await self.send(request)).parse(result_type)
            except ResponseLost:
                await policy.sleep(max(backoff(state), SETTLE_SECONDS))
                if found := await _find_write(find):
                    return found
                raise

        # `send_or_find` does the waiting, since tenacity would not wait after the last attempt.
        retrying = policy.retrying(retry=retry_if_exception_type(ResponseLost), wait=wait_none())
        async for attempt in retrying:
            with attempt:
                result = await send_or_find(attempt.retry_state)
        return result

    async def _find_earlier(self, find: Callable[[], Awaitable[T | None]]) -> T | None:
        """Looks twice, since the request of a process that just died may still be under way.

        That holds for an old intent too, because a write can wait minutes for its turn.
        """
        if found := await _find_write(find):
            return found
        await self.http.retry_policy.sleep(REQUEST_SECONDS)
        return await _find_write(find)

    async def graphql(self, document: str, **variables: Any) -> ApiResponse:
        """Sends a query, or a mutation that is safe to repeat."""
        body = {"query": document, "variables": variables}
        writes = document.lstrip().startswith("mutation")
        url = URL(self.http.urls.graphql, encoded=True)
        return await self.send(ApiRequest("POST", url, body, quota="graphql", writes=writes))

    def at(self, prefix: str) -> "ApiClient":
        return replace(self, prefix=prefix)


async def _find_write(find: Callable[[], Awaitable[T | None]]) -> T | None:
    try:
        return await find()
    except GitHubError as error:
        error.write_may_exist = True
        raise


def _items(response: ApiResponse, item: type[T], key: str | None) -> list[T]:
    if key is None:
        return response.parse(list[item])  # type: ignore[valid-type]
    items: list[T] = response.parse(_page(item, key)).items  # type: ignore[arg-type, attr-defined]
    return items


@cache
def _page(item: Any, key: str) -> type[BaseModel]:
    return create_model("Page", items=(list[item], Field(validation_alias=key)))
