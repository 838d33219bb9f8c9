"""The HTTP client under the vendors' SDKs. It is aiohttp, where the address guard lives."""

import asyncio
from collections.abc import AsyncIterator
from contextvars import ContextVar
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from yarl import URL

from repocrew import network

# A repository chooses its endpoint, which must not be able to fill the server's memory. A stream
# is allowed more, since it wraps every few letters in an event.
MAX_RESPONSE_BYTES = 16 * 2**20
MAX_STREAM_BYTES = 64 * 2**20
_DEFAULT_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": "repocrew",
}
_CONNECT_SECONDS = 10

# The headers of the request that this task is making. An SDK's own are never sent: it adds keys
# and headers from the server's environment, and the endpoint may be a repository's.
connector_headers: ContextVar[dict[str, str]] = ContextVar("connector_headers")


class ResponseTooLarge(Exception):
    pass


def http_client(*, allow_private: bool, use_proxy: bool) -> httpx2.AsyncClient:
    """Many connectors may use one client, since it keeps no cookies or headers between calls."""
    return httpx2.AsyncClient(
        transport=_OverAiohttp(allow_private, use_proxy),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        follow_redirects=False,
        trust_env=False,
    )


def is_event_stream(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").lower().startswith("text/event-stream")


class _OverAiohttp(httpx2.AsyncBaseTransport):
    def __init__(self, allow_private: bool, use_proxy: bool) -> None:
        # Through a proxy, the guard cannot see which address is dialled.
        self._proxies = getproxies() if use_proxy and allow_private else {}
        self._session = aiohttp.ClientSession(
            connector=network.connector(allow_private=allow_private),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, silence = URL(str(request.url), encoded=True), request.extensions["timeout"]["read"]
        async with asyncio.timeout(silence):
            response = await self._session.request(
                request.method,
                url,
                data=request.content or None,
                headers=_DEFAULT_HEADERS | connector_headers.get(),
                allow_redirects=False,
                proxy=self._proxy_for(url),
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=silence),
            )
        # No compression was asked for, so none is unpacked.
        headers = [each for each in response.raw_headers if each[0].lower() != b"content-encoding"]
        return httpx2.Response(response.status, headers=headers, stream=_LimitedBody(response))

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme)
        if not proxy or proxy_bypass(url.host or ""):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def aclose(self) -> None:
        await self._session.close()


class _LimitedBody(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_stream = self._response.content_type == "text/event-stream"
        limit, received = MAX_STREAM_BYTES if is_stream else MAX_RESPONSE_BYTES, 0
        try:
            async for chunk in self._response.content.iter_any():
                if (received := received + len(chunk)) > limit:
                    raise ResponseTooLarge(f"more than {limit >> 20} MB")
                yield chunk
        finally:
            self._response.release()

    async def aclose(self) -> None:
        """Closes the connection if the answer is unfinished, which tells the vendor to stop."""
        self._response.release()
