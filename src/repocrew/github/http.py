"""The one door through which every request to GitHub goes."""

import io
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol
from urllib.request import getproxies, proxy_bypass

import aiohttp
from cachetools import LRUCache
from yarl import URL

from repocrew.github.coalescing import RequestCoalescer
from repocrew.github.errors import AnswerLost, Refused, Unavailable
from repocrew.github.pacing import Lane, RetryPolicy
from repocrew.github.responses import ApiResponse
from repocrew.github.urls import Urls

log = logging.getLogger(__name__)

API_VERSION = "2022-11-28"
JSON = "application/vnd.github+json"
ETAG_CACHE_BYTES = 32 * 2**20
CACHED_HEADERS_BYTES = 4096
REDIRECTS = (301, 302, 307, 308)
MOST_REDIRECTS = 5

Guard = Callable[[], Awaitable[None]]


class Credential(Protocol):
    async def token(self) -> str: ...

    def discard(self, token: str) -> None:
        """GitHub did not accept this token."""


@dataclass(frozen=True, slots=True)
class Caller:
    credential: Credential | None = None
    lane: Lane = field(default_factory=Lane)
    cache_key: Hashable = None
    """Callers with the same key may see the same things. With None, nothing is cached."""
    guard: Guard | None = None
    mints_tokens: bool = False


@dataclass(frozen=True, slots=True)
class ApiRequest:
    method: str
    url: URL
    body: Any = None
    accept: str = JSON
    quota: Literal["core", "search", "graphql"] = "core"
    writes: bool = False
    """A write is paced and guarded."""
    repeatable: bool = True
    conditional: bool = False
    download: Callable[[aiohttp.StreamReader], Awaitable[bytes]] | None = None
    """Reads a file's body. Only then may a redirect leave the API, and the token stays behind."""

    def __str__(self) -> str:
        return f"{self.method} {self.url.path}"


class _NoAnswer(Exception):
    pass


class HttpClient:
    def __init__(self, urls: Urls, retry_policy: RetryPolicy) -> None:
        self.urls = urls
        self.retry_policy = retry_policy
        self.requests: Counter[tuple[str, int]] = Counter()
        """By method and status, which is 0 for no answer."""
        self._answers: LRUCache[Hashable, ApiResponse] = LRUCache(
            ETAG_CACHE_BYTES, getsizeof=lambda answer: len(answer.body) + CACHED_HEADERS_BYTES
        )
        self._coalescer = RequestCoalescer()
        silence = retry_policy.timeout
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=10 * silence, connect=silence, sock_read=silence),
            headers={"User-Agent": "repocrew", "X-GitHub-Api-Version": API_VERSION},
            proxy=_proxy_for(URL(urls.rest)),
        )

    async def close(self) -> None:
        await self._http.close()

    async def send(self, caller: Caller, request: ApiRequest) -> ApiResponse:
        """Returns a successful answer, having tried as often as is safe and useful."""
        for attempt in range(1, self.retry_policy.tries + 1):
            try:
                answer = await self._shared(caller, request)
            except _NoAnswer as silence:
                status, problem, wait = 0, f"GitHub did not answer {request}: {silence}", None
            else:
                if _succeeded(request, answer):
                    return answer
                status, problem, wait = answer.status, answer.explain(), answer.rate_limit_wait()
                if wait is None and status < 500 and not _token_lapsed(caller, answer):
                    raise answer.refusal()
            log.warning("%s (try %d)", problem, attempt)
            if wait is not None:
                caller.lane.hold(request.quota, wait)
            elif not request.repeatable and status != 401:
                raise AnswerLost(status, problem)
            elif attempt < self.retry_policy.tries:
                await self.retry_policy.sleep(self.retry_policy.backoff(attempt))
        raise Unavailable(status, f"{problem} (tried {attempt} times)")

    async def _shared(self, caller: Caller, request: ApiRequest) -> ApiResponse:
        if (key := _key_of(caller, request)) is None:
            return await self._authenticated(caller, request)
        return await self._coalescer.ask(key, lambda: self._authenticated(caller, request))

    async def _authenticated(self, caller: Caller, request: ApiRequest) -> ApiResponse:
        """Waits for the request's turn and sends it; after a 401, once more with a new token."""
        for _ in range(2):
            if request.writes:
                await caller.lane.pace_write()
            await caller.lane.wait_out_hold(request.quota, self.retry_policy)
            token = await caller.credential.token() if caller.credential else ""
            async with caller.lane.slots:
                answer = await self._revalidating(caller, request, token)
            if answer.status != 401 or not caller.credential:
                break
            caller.credential.discard(token)
        return answer

    async def _revalidating(self, caller: Caller, request: ApiRequest, token: str) -> ApiResponse:
        if (key := _key_of(caller, request)) is None:
            return await self._following(caller, request, token, etag=None)
        known = self._answers.get(key)
        etag = known.headers["etag"] if known else None
        answer = await self._following(caller, request, token, etag)
        if known and answer.status == 304:
            return known
        if answer.status == 200 and "etag" in answer.headers:
            with suppress(ValueError):  # Larger than the whole cache.
                self._answers[key] = replace(answer, from_cache=True)
        return answer

    async def _following(
        self, caller: Caller, request: ApiRequest, token: str, etag: str | None
    ) -> ApiResponse:
        """Follows redirects by hand, since aiohttp would turn a POST into a GET."""
        url = request.url
        for _ in range(MOST_REDIRECTS):
            headers = {"Accept": request.accept}
            if token and self.urls.is_api(url):
                headers["Authorization"] = f"Bearer {token}"
            if etag:
                headers["If-None-Match"] = etag
            if request.writes and caller.guard:
                await caller.guard()
            answer = await self._exchange(request, url, headers)
            if answer.status not in REDIRECTS or "location" not in answer.headers:
                return answer
            url = url.join(URL(answer.headers["location"], encoded=True))
            if not request.download and not self.urls.is_api(url):
                problem = f"{request} was redirected out of the API; check GITHUB_API_URL"
                raise Refused(answer.status, problem)
        raise Refused(answer.status, f"{request} was redirected too often")

    async def _exchange(
        self, request: ApiRequest, url: URL, headers: dict[str, str]
    ) -> ApiResponse:
        data = None
        if request.body is not None:
            headers["Content-Type"] = "application/json"
            text = json.dumps(request.body, ensure_ascii=False)
            data = io.BytesIO(text.encode(errors="replace"))
        try:
            async with self._http.request(
                request.method, url, data=data, headers=headers, allow_redirects=False
            ) as response:
                if request.download and response.status == 200:
                    body = await request.download(response.content)
                else:
                    body = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.requests[request.method, 0] += 1
            raise _NoAnswer(_without_address(error)) from error
        self.requests[request.method, response.status] += 1
        return ApiResponse(
            str(request), response.status, response.headers, body, _next_query(response)
        )


def _key_of(caller: Caller, request: ApiRequest) -> Hashable:
    """Requests with the same key may be given each other's answers. None is for no sharing."""
    if not request.conditional or caller.cache_key is None:
        return None
    return caller.cache_key, request.accept, str(request.url)


def _proxy_for(api: URL) -> str | None:
    """aiohttp's `trust_env` would also send the logins in `~/.netrc`."""
    if api.scheme != "https" or proxy_bypass(api.host or ""):
        return None
    return getproxies().get("https")


def _token_lapsed(caller: Caller, answer: ApiResponse) -> bool:
    """An App that has lost access gets no token at all, so a 401 for one it got will pass."""
    return answer.status == 401 and caller.mints_tokens


def _succeeded(request: ApiRequest, answer: ApiResponse) -> bool:
    if request.quota == "graphql" and answer.has_graphql_errors():
        return False
    return 200 <= answer.status < 300


def _next_query(response: aiohttp.ClientResponse) -> str | None:
    """Only the query is taken from a Link, so no page can lead to another host or path."""
    following = response.links.get("next") if "link" in response.headers else None
    return URL(following["url"]).raw_query_string if following else None


def _without_address(error: Exception) -> str:
    """Most of aiohttp's messages quote the URL, and a download's URL is a credential."""
    return str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
