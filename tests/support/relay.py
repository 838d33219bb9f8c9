"""A load balancer between GitHub and the servers, which can also disturb deliveries."""

import asyncio
import contextlib
import itertools

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestServer


class Relay:
    def __init__(self, http, servers, chance):
        self.servers = list(servers)
        self._http = http
        self._chance = chance
        self._turns = itertools.count()

    async def handle(self, request):
        body = await request.read()
        headers = {k: v for k, v in request.headers.items() if k.startswith(("X-", "Content-T"))}
        copies = self._chance.randint(1, 3) if self._chance else 1
        statuses = await asyncio.gather(*(self._forward(body, headers) for _ in range(copies)))
        return web.Response(status=min(statuses))

    async def _forward(self, body, headers):
        if self._chance:
            await asyncio.sleep(self._chance.uniform(0, 0.5))
        url = f"{self.servers[next(self._turns) % len(self.servers)].url}/webhook"
        try:
            async with self._http.post(url, data=body, headers=headers) as response:
                return response.status
        except aiohttp.ClientError:
            return 502


@contextlib.asynccontextmanager
async def relaying(site, servers, chance=None):
    """Relay deliveries. With `chance`, a `random.Random`, also repeat and reorder them."""
    relay = Relay(site.http, servers, chance)
    app = web.Application()
    app.router.add_post("/", relay.handle)
    async with TestServer(app) as listener:
        site.simulator.webhook_url = str(listener.make_url("/"))
        yield relay
