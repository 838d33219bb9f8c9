"""The HTTP client for sandboxes and tools: it checks hosts, and inserts and scrubs secrets."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from repocrew import network
from repocrew.sandbox.egress import Egress, EgressError, EgressRefused, Headers
from repocrew.sandbox.limits import MIB

_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
    *("transfer-encoding", "upgrade", "expect", "host"),
}
_METHOD_OVERRIDES = {"x-http-method-override", "x-http-method", "x-method-override"}
# A secret that comes back compressed, or in pieces, would pass the scrubber.
_DISGUISES = {"accept-encoding", "range", "if-range", "request-range"}
_CHANGED_BY_SCRUBBING = {"content-length", "content-encoding", "accept-ranges"}
_READABLE_CODINGS = {"identity", "gzip", "deflate"}
_REDIRECTS = {301, 302, 303, 307, 308}
_MAX_REDIRECTS = 10


@dataclass(frozen=True)
class UpstreamResponse:
    status: int
    headers: CIMultiDict[str]
    body: AsyncIterator[bytes]


@dataclass(frozen=True)
class FetchedPage:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    truncated: bool


class EgressClient:
    """An HTTP client that applies an egress policy. Use it with `async with`."""

    def __init__(self, egress: Egress, *, plain_loopback: bool = False) -> None:
        """With `plain_loopback`, a listed host that is this machine needs no TLS."""
        self._egress = egress
        self._plain_loopback = plain_loopback
        self._session = aiohttp.ClientSession(
            connector=network.connector(allow_private=egress.allow_private),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
            auto_decompress=bool(egress.scrubber),
            max_field_size=64 * 1024,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: str | URL,
        headers: Headers = (),
        body: bytes | AsyncIterable[bytes] | None = None,
    ) -> AsyncIterator[UpstreamResponse]:
        """Sends one request, and follows no redirect. It and the body raise `EgressError`."""
        target = _parse(url)
        self._egress.check(target, method, plain_loopback=self._plain_loopback)
        try:
            response = await self._session.request(
                method,
                target,
                headers=self._outgoing(headers, target),
                data=body,
                allow_redirects=False,
                ssl=await self._egress.trust(),
            )
        except (aiohttp.ClientError, ValueError) as error:
            raise _failure(target, error) from None
        async with response:
            chunks = self._egress.scrubber.stream(_body(response))
            yield UpstreamResponse(response.status, self._incoming(response), chunks)

    async def page(self, url: str, headers: Mapping[str, str], max_bytes: int) -> FetchedPage:
        target = _parse(url)
        for _ in range(_MAX_REDIRECTS + 1):
            async with self.request("GET", target, {"Accept": "*/*", **headers}) as reply:
                if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                    body = await _at_most(max_bytes + 1, reply.body)
                    truncated = len(body) > max_bytes
                    return FetchedPage(
                        str(target), reply.status, reply.headers, body[:max_bytes], truncated
                    )
            following = target.join(_parse(reply.headers["Location"]))
            if following.host_port_subcomponent != target.host_port_subcomponent:
                headers = {}
            target = following
        raise EgressError(f"{url} redirects more than {_MAX_REDIRECTS} times")

    def _outgoing(self, headers: Headers, target: URL) -> list[tuple[str, str]]:
        egress = self._egress
        dropped = _HOP_BY_HOP | (_METHOD_OVERRIDES if egress.read_only else set())
        dropped |= _DISGUISES if egress.scrubber else set()
        swapped = egress.swap(headers, target.raw_host or "", target.port or 443)
        kept = [(name, value) for name, value in swapped if name.lower() not in dropped]
        if all(name.lower() != "accept-encoding" for name, _ in kept):
            kept.append(("Accept-Encoding", "identity"))
        return kept

    def _incoming(self, response: aiohttp.ClientResponse) -> CIMultiDict[str]:
        scrubber, dropped = self._egress.scrubber, _HOP_BY_HOP
        if scrubber and response.method != "HEAD":
            dropped = dropped | _CHANGED_BY_SCRUBBING
            coding = ",".join(response.headers.getall("Content-Encoding", ["identity"])).lower()
            framing = ",".join(response.headers.getall("Transfer-Encoding", ["chunked"])).lower()
            if coding not in _READABLE_CODINGS or framing != "chunked":
                host = response.url.host_port_subcomponent
                raise EgressRefused(f"{host} answered in an encoding that could hide a secret")
        pairs = (
            (scrubber.scrub(name).decode("latin-1"), scrubber.scrub(value).decode("latin-1"))
            for name, value in response.raw_headers
        )
        return CIMultiDict((name, value) for name, value in pairs if name.lower() not in dropped)


async def fetch_page(
    egress: Egress,
    url: str,
    headers: Mapping[str, str] | None = None,
    *,
    max_bytes: int = 2 * MIB,
    timeout: float = 30,
) -> FetchedPage:
    """GETs a page, following redirects only to allowed hosts. Raises `EgressError`."""
    try:
        async with asyncio.timeout(timeout), EgressClient(egress) as client:
            return await client.page(url, headers or {}, max_bytes)
    except TimeoutError:
        raise EgressError(f"the page did not arrive within {timeout:g} seconds") from None


def _parse(url: str | URL) -> URL:
    try:
        return URL(url)
    except ValueError:
        raise EgressRefused(f"{str(url)[:200]} is not a URL") from None


async def _body(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in response.content.iter_chunked(64 * 1024):
            yield chunk
    except aiohttp.ClientError as error:
        raise _failure(response.url, error) from None


async def _at_most(count: int, chunks: AsyncIterator[bytes]) -> bytes:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) >= count:
            break
    return bytes(data)


def _failure(url: URL, error: Exception) -> EgressError:
    """Only failures to connect are quoted: later ones may repeat a header, or half of one."""
    host = url.host_port_subcomponent
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return EgressError(f"the certificate of {host} is not trusted: {error.certificate_error}")
    if isinstance(error, aiohttp.ClientConnectorError):
        private = "allow_private_networks" in str(error.os_error)
        kind = EgressRefused if private else EgressError
        return kind(f"{host} cannot be reached: {error.os_error}")
    if isinstance(error, ValueError):
        return EgressRefused(f"the request to {host} has an invalid address or header")
    return EgressError(f"the request to {host} failed ({type(error).__name__})")
