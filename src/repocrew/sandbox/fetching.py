"""Fetches one page under an egress policy."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

from repocrew.sandbox.egress import Egress, EgressError
from repocrew.sandbox.limits import MIB
from repocrew.sandbox.upstream import EgressClient, parse_url

_REDIRECTS = {301, 302, 303, 307, 308}
_MAX_REDIRECTS = 10


@dataclass(frozen=True)
class FetchedPage:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    truncated: bool


async def fetch_page(
    egress: Egress, url: str, *, max_bytes: int = 2 * MIB, timeout: float = 30
) -> FetchedPage:
    """GETs a page, following redirects only to allowed hosts. Raises `EgressError`."""
    try:
        async with asyncio.timeout(timeout), EgressClient(egress) as client:
            return await _follow_redirects(client, url, max_bytes)
    except TimeoutError:
        raise EgressError(f"the page did not arrive within {timeout:g} seconds") from None


async def _follow_redirects(client: EgressClient, url: str, max_bytes: int) -> FetchedPage:
    target = parse_url(url)
    for _ in range(_MAX_REDIRECTS + 1):
        async with client.request("GET", target, {"Accept": "*/*"}) as reply:
            if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                body, truncated = await _read_limited(reply.body, max_bytes)
                return FetchedPage(str(target), reply.status, reply.headers, body, truncated)
        target = target.join(parse_url(reply.headers["Location"]))
    raise EgressError(f"{url} redirects more than {_MAX_REDIRECTS} times")


async def _read_limited(chunks: AsyncIterator[bytes], limit: int) -> tuple[bytes, bool]:
    """The first `limit` bytes, and whether there were more."""
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > limit:
            return bytes(data[:limit]), True
    return bytes(data), False
