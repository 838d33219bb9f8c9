"""The HTTP client for sandboxes and tools: it checks hosts, and inserts and scrubs secrets."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from repocrew import network
from repocrew.sandbox.egress import Egress, EgressError, EgressRefused, Headers

_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
    *("transfer-encoding", "upgrade", "expect", "host"),
}
_METHOD_OVERRIDES = {"x-http-method-override", "x-http-method", "x-method-override"}
# A secret that comes back compressed, or in pieces, would get past the scrubber.
_ENCODING_AND_RANGE = {"accept-encoding", "range", "if-range", "request-range"}
_CHANGED_BY_SCRUBBING = {"content-length", "content-encoding", "accept-ranges"}
_READABLE_CODINGS = {"identity", "gzip", "deflate"}


@dataclass(frozen=True)
class UpstreamResponse:
    status: int
    headers: CIMultiDict[str]
    body: AsyncIterator[bytes]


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
        target = parse_url(url)
        self._egress.check(target, method, plain_loopback=self._plain_loopback)
        try:
            response = await self._session.request(
                method,
                target,
                headers=self._outgoing(headers, target),
                data=body,
                allow_redirects=False,
                ssl=await self._egress.ssl_context(),
            )
        except (aiohttp.ClientError, ValueError) as error:
            raise _failure(target, error) from None
        async with response:
            chunks = self._egress.scrubber.stream(_body(response))
            yield UpstreamResponse(response.status, self._incoming(response), chunks)

    def _outgoing(self, headers: Headers, target: URL) -> list[tuple[str, str]]:
        egress = self._egress
        dropped = _HOP_BY_HOP | (_METHOD_OVERRIDES if egress.read_only else set())
        dropped |= _ENCODING_AND_RANGE if egress.scrubber else set()
        swapped = egress.insert_secrets(headers, target.raw_host or "", target.port or 443)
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


def parse_url(url: str | URL) -> URL:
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


def _failure(url: URL, error: Exception) -> EgressError:
    """Only failures to connect are quoted: later ones may repeat a header, or half of one."""
    host = url.host_port_subcomponent
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return EgressError(f"the certificate of {host} is not trusted: {error.certificate_error}")
    if isinstance(error, aiohttp.ClientConnectorError):
        # With several addresses aiohttp joins the errors into one, so only their text remains.
        private = "allow_private_networks" in str(error.os_error)
        kind = EgressRefused if private else EgressError
        return kind(f"{host} cannot be reached: {error.os_error}")
    if isinstance(error, ValueError):
        return EgressRefused(f"the request to {host} has an invalid address or header")
    return EgressError(f"the request to {host} failed ({type(error).__name__})")
