"""What the benchmarks of a running server share."""

import asyncio
import contextlib
import os
import re
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web

from repocrew.app import listening
from tests.support.site import running_site

GITHUB_DELAY_MS = 50


@contextlib.asynccontextmanager
async def benchmark_site(delay_ms=GITHUB_DELAY_MS, **settings):
    with tempfile.TemporaryDirectory() as folder:
        async with running_site(Path(folder), delay_ms=delay_ms, **settings) as site:
            yield site


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(process, field="VmRSS"):
    """`VmHWM` gives the peak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


class Posts:
    """Watches the simulator for the moments at which the App posts something with this text."""

    def __init__(self, simulator, text):
        self.times = []
        self._text = text.encode()
        self._changed = asyncio.Event()
        simulator.observers[:] = [self]

    def exchanged(self, exchange):
        is_post = exchange.template.endswith(("/comments", "/reviews")) and exchange.status < 300
        if is_post and exchange.by_app and self._text in exchange.request:
            self.times.append(time.perf_counter())
            self._changed.set()

    def delivered(self, event, payload):
        pass

    async def reach(self, count, seconds=300):
        async with asyncio.timeout(seconds):
            while len(self.times) < count:
                self._changed.clear()
                await self._changed.wait()
        return self.times[count - 1]


@contextlib.asynccontextmanager
async def held_deliveries(simulator, event):
    """Collects the deliveries of one event instead of sending them, so they can go all at once."""
    held = []

    async def hold(request):
        if request.headers["X-GitHub-Event"] == event:
            kept = {k: v for k, v in request.headers.items() if k.startswith(("X-", "Content-T"))}
            held.append((kept, await request.read()))
        return web.Response(status=202)

    sink = web.Application()
    sink.router.add_post("/", hold)
    target = simulator.webhook_url
    async with listening(sink, "127.0.0.1", 0) as port:
        simulator.webhook_url = f"http://127.0.0.1:{port}/"
        yield held
        await simulator.settle()
    simulator.webhook_url = target


async def send_at_once(url, deliveries):
    """The seconds that each delivery waited for its answer."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:

        async def send(headers, body):
            start = time.perf_counter()
            async with http.post(url, data=body, headers=headers, raise_for_status=True):
                return time.perf_counter() - start

        return await asyncio.gather(*(send(*each) for each in deliveries))
