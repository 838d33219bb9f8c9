"""The HTTP client that sends every request to GitHub."""

import io
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol
from urllib.request import getproxies, proxy_bypass

import aiohttp
from cachetools import LRUCache
from tenacity import RetryCallState, retry_if_exception_type
from yarl import URL

from repocrew.github.coalescing import RequestCoalescer
from repocrew.github.errors import Refused, ResponseLost, Unavailable
from repocrew.github.pacing import RetryPolicy, Throttle, backoff
from repocrew.github.responses import ApiResponse
from repocrew.github.urls import Urls

log = logging.getLogger(__name__)

API_VERSION = "2022-11-28"
JSON = "application/vnd.github+json"
ETAG_CACHE_BYTES = 32 * 2**20
CACHED_HEADERS_BYTES = 4096
REDIRECTS = (301, 302, 307, 308)
MAX_REDIRECTS = 5

Guard = Callable[[], Awaitable[None]]


class Credential(Protocol):
    async def token(self) -> str: ...

    def discard(self, token: str) -> None:
        """Forgets a token that GitHub did not accept."""


@dataclass(frozen=True, slots=True)
class Caller:
    credential: Credential | None = None
    throttle: Throttle = field(default_factory=Throttle)
    cache_key: Hashable = None
    """Callers with the same key share cached responses. With None, nothing is cached."""
    guard: Guard | None = None
    """It is awaited right before each write, and stops the write by raising."""
    mints_tokens: bool = False
    """True if the credential gets a new token from GitHub after one is discarded."""
    repository_id: int | None = None

    def write_slot(self) -> AbstractAsyncContextManager[None]:
        limiter = self.throttle.writes
        return limiter.slot(self.repository_id) if limiter else nullcontext()


@dataclass(frozen=True, slots=True)
class ApiRequest:
    method: str
    url: URL
    body: Any = None
    accept: str = JSON
    quota: Literal["core", "search", "graphql"] = "core"
    writes: bool = False
    """A write waits for the write limiter, and is checked by the caller's guard."""
    repeatable: bool = True
    """False if carrying the request out twice would do harm."""
    conditional: bool = False
    """Whether the response is cached, and revalidated with its ETag."""
    download: Callable[[aiohttp.StreamReader], Awaitable[bytes]] | None = None
    """Reads a file's body. A download may be redirected out of the API, without the token."""

    def __str__(self) -> str:
        return f"{self.method} {self.url.path}"


class _Retryable(Exception):
    """One attempt failed, and the next may work. The status is 0 if no response came."""

    def __init__(self, status: int, message: str, *, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.rate_limited = rate_limited


class HttpClient:
    def __init__(self, urls: Urls, retry_policy: RetryPolicy) -> None:
        self.urls = urls
        self.retry_policy = retry_policy
        self.requests: Counter[tuple[str, int]] = Counter()
        """Counts by method and status. The status is 0 if no response came."""
        self._etag_cache: LRUCache[Hashable, ApiResponse] = LRUCache(
            ETAG_CACHE_BYTES, getsizeof=lambda response: len(response.body) + CACHED_HEADERS_BYTES
        )
        self._coalescer = RequestCoalescer()
        timeout = retry_policy.timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=10 * timeout, connect=timeout, sock_read=timeout),
            headers={"User-Agent": "repocrew", "X-GitHub-Api-Version": API_VERSION},
            proxy=_proxy_for(URL(urls.rest)),
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, caller: Caller, request: ApiRequest) -> ApiResponse:
        """Returns a successful response, after as many attempts as are safe and useful."""
        retrying = self.retry_policy.retrying(retry=retry_if_exception_type(_Retryable), wait=_wait)
        try:
            async for attempt in retrying:
                with attempt:
                    number = attempt.retry_state.attempt_number
                    response = await self._attempt(caller, request, number)
        except _Retryable as error:
            message = f"{error} (tried {self.retry_policy.tries} times)"
            raise Unavailable(error.status, message) from None
        return response

    async def _attempt(self, caller: Caller, request: ApiRequest, number: int) -> ApiResponse:
        try:
            response = await self._send_coalesced(caller, request)
            _raise_for_failure(caller, request, response, number)
        except _Retryable as error:
            log.warning("%s (try %d)", error, number)
            had_no_effect = error.rate_limited or error.status == 401
            if not (request.repeatable or had_no_effect):
                raise ResponseLost(error.status, str(error)) from None
            raise
        return response

    async def _send_coalesced(self, caller: Caller, request: ApiRequest) -> ApiResponse:
        if (key := _cache_key(caller, request)) is None:
            return await self._send_with_token(caller, request)
        return await self._coalescer.send(key, lambda: self._send_with_token(caller, request))

    async def _send_with_token(self, caller: Caller, request: ApiRequest) -> ApiResponse:
        """Waits for the request's turn and sends it. A 401 is tried again with a new token."""
        for _ in range(2):
            async with caller.write_slot() if request.writes else nullcontext():
                await caller.throttle.wait_while_paused(request.quota, self.retry_policy)
                token = await caller.credential.token() if caller.credential else ""
                async with caller.throttle.connections:
                    response = await self._send_with_etag(caller, request, token)
            if response.status != 401 or not caller.credential:
                break
            caller.credential.discard(token)
        return response

    async def _send_with_etag(self, caller: Caller, request: ApiRequest, token: str) -> ApiResponse:
        if (key := _cache_key(caller, request)) is None:
            return await self._follow_redirects(caller, request, token, etag=None)
        cached = self._etag_cache.get(key)
        etag = cached.headers["etag"] if cached else None
        response = await self._follow_redirects(caller, request, token, etag)
        if cached and response.status == 304:
            return cached
        if response.status == 200 and "etag" in response.headers:
            with suppress(ValueError):  # The response is larger than the whole cache.
                self._etag_cache[key] = replace(response, from_cache=True)
        return response

    async def _follow_redirects(
        self, caller: Caller, request: ApiRequest, token: str, etag: str | None
    ) -> ApiResponse:
        """Follows redirects by hand, since aiohttp would turn a POST into a GET."""
        url = request.url
        for _ in range(MAX_REDIRECTS):
            headers = {"Accept": request.accept}
            if token and self.urls.is_api(url):
                headers["Authorization"] = f"Bearer {token}"
            if etag:
                headers["If-None-Match"] = etag
            if request.writes and caller.guard:
                await caller.guard()
            response = await self._exchange(request, url, headers)
            if response.status not in REDIRECTS or "location" not in response.headers:
                return response
            url = url.join(URL(response.headers["location"], encoded=True))
            if not request.download and not self.urls.is_api(url):
                problem = f"{request} was redirected out of the API; check GITHUB_API_URL"
                raise Refused(response.status, problem)
        raise Refused(response.status, f"{request} was redirected too often")

    async def _exchange(
        self, request: ApiRequest, url: URL, headers: dict[str, str]
    ) -> ApiResponse:
        data = None
        if request.body is not None:
            headers["Content-Type"] = "application/json"
            text = json.dumps(request.body, ensure_ascii=False)
            data = io.BytesIO(text.encode(errors="replace"))
        try:
            async with self._session.request(
                request.method, url, data=data, headers=headers, allow_redirects=False
            ) as raw:
                if request.download and raw.status == 200:
                    body = await request.download(raw.content)
                else:
                    body = await raw.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.requests[request.method, 0] += 1
            problem = f"GitHub did not answer {request}: {_describe_without_url(error)}"
            raise _Retryable(0, problem) from error
        self.requests[request.method, raw.status] += 1
        return ApiResponse(str(request), raw.status, raw.headers, body)


def _cache_key(caller: Caller, request: ApiRequest) -> Hashable:
    """Requests with the same key may share a response. None means that this one may not."""
    if not request.conditional or caller.cache_key is None:
        return None
    return caller.cache_key, request.accept, str(request.url)


def _proxy_for(api: URL) -> str | None:
    """Reads the proxy here, since aiohttp's `trust_env` would also send `~/.netrc`'s logins."""
    if api.scheme != "https" or proxy_bypass(api.host or ""):
        return None
    return getproxies().get("https")


def _raise_for_failure(
    caller: Caller, request: ApiRequest, response: ApiResponse, attempt: int
) -> None:
    failed_query = request.quota == "graphql" and response.has_graphql_errors()
    if 200 <= response.status < 300 and not failed_query:
        return
    if (seconds := response.rate_limit_wait(attempt)) is not None:
        caller.throttle.pause(request.quota, seconds)
        raise _Retryable(response.status, response.explain(), rate_limited=True)
    # An App that has lost access gets no token at all, so a 401 for a new token is temporary.
    if response.is_outage() or (response.status == 401 and caller.mints_tokens):
        raise _Retryable(response.status, response.explain())
    raise response.to_error()


def _wait(state: RetryCallState) -> float:
    """A rate limit needs no back-off, since the next attempt waits until the throttle reopens."""
    error = state.outcome.exception() if state.outcome else None
    return 0 if isinstance(error, _Retryable) and error.rate_limited else backoff(state)


def _describe_without_url(error: Exception) -> str:
    """Most of aiohttp's messages quote the URL, and a download's URL is a credential."""
    return str(error) if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
