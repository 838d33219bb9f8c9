import asyncio

import pytest
from aiohttp import web

from repocrew.sandbox import BoundSecret, Egress, EgressError, EgressRefused, fetch_page
from repocrew.sandbox.upstream import EgressClient


def redirect_to(url):
    async def redirect(_):
        raise web.HTTPFound(url)

    return redirect


async def get(egress, url, key):
    async with EgressClient(egress) as client, client.request("GET", url, {"X-Key": key}) as reply:
        return reply.status, b"".join([chunk async for chunk in reply.body])


async def test_a_secret_is_swapped_and_its_echo_scrubbed(serve):
    async def echo(request):
        return web.Response(text=request.headers["X-Key"])

    server = await serve(echo)
    secret = BoundSecret("TOKEN", "real-value", [server.host])
    egress = Egress([server.host], allow_private=True, secrets=[secret])
    assert await get(egress, server.url, secret.placeholder) == (200, secret.placeholder.encode())
    assert server.requests[0].headers["X-Key"] == "real-value"


async def test_redirects_are_followed_within_the_list_only(serve):
    last = await serve()
    first = await serve(redirect_to(last.url + "/end"))
    with pytest.raises(EgressRefused, match="egress list"):
        await fetch_page(Egress([first.host], allow_private=True), first.url)
    assert last.connections == 0

    egress = Egress([first.host, last.host], allow_private=True)
    page = await fetch_page(egress, first.url)
    assert (page.url, page.body, page.truncated) == (last.url + "/end", b"hello", False)
    assert last.connections == 1


async def test_a_redirect_loop_ends(serve):
    server = await serve(redirect_to("/again"))
    with pytest.raises(EgressError, match="redirects more than"):
        await fetch_page(Egress([server.host], allow_private=True), server.url)


async def test_size_and_time_are_bounded(serve):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"x" * 100)
        await asyncio.sleep(60)

    server = await serve(endless)
    egress = Egress([server.host], allow_private=True)
    page = await fetch_page(egress, server.url, max_bytes=10)
    assert (page.body, page.truncated) == (b"x" * 10, True)
    with pytest.raises(EgressError, match=r"within 0\.2 seconds"):
        await fetch_page(egress, server.url, timeout=0.2)


async def test_a_private_address_is_refused(serve):
    server = await serve()
    with pytest.raises(EgressRefused, match="allow_private_networks"):
        await fetch_page(Egress([server.host]), server.url)
    assert server.connections == 0


@pytest.mark.parametrize("url", ["http://{}", "ftp://{}", "{}", "https://[{}", "https://", ""])
async def test_only_https_urls_are_fetched(serve, url):
    server = await serve()
    with pytest.raises(EgressRefused, match=r"not HTTPS|not a URL"):
        await fetch_page(Egress([server.host], allow_private=True), url.format(server.host))


async def test_a_secret_that_fits_no_header_is_not_quoted(serve):
    server = await serve()
    secret = BoundSecret("KEY", "first line\nsecond line", [server.host])
    egress = Egress([server.host], allow_private=True, secrets=[secret])
    with pytest.raises(EgressRefused, match=r"has an invalid address or header$"):
        await get(egress, server.url, secret.placeholder)
    assert not server.requests
