"""A whole installation for end-to-end tests: real `repocrew serve` processes, simulator, model."""

import asyncio
import contextlib
import inspect
import itertools
import os
import random
import re
import socket
import time
from functools import partial

import aiohttp
import sqlalchemy as sa

from repocrew.engine.queues import Queues
from repocrew.simulator import Simulator
from repocrew.simulator.model import ScriptedModel, call, in_turns, say
from repocrew.store import deliveries, sessions, tables
from repocrew.store.database import Database
from tests.support.processes import start_repocrew
from tests.support.pushing import LocalPerson

BOT = "repocrew[bot]"
ADMIN_TOKEN = "admin-token-for-tests"
MODEL_KEY = "model-key-for-tests"
# This timeout is generous, because only a failing test reaches it.
PATIENCE_SECONDS = 90

_numbers = itertools.count(1)


def agent(body="Do your job.", **header):
    """Return the text of an agent file. Each header value is written as YAML."""
    lines = [f"{key}: {value}" for key, value in header.items()]
    return "\n".join(["---", *lines, "---", body, ""]) if lines else body


def agent_of(request):
    return re.match(r"You are ([\w-]+),", request.system)[1]


async def eventually(probe, what="the condition"):
    """Call `probe` until it returns a truthy value, and return that value."""
    started = time.monotonic()
    while True:
        value = probe()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        waited = time.monotonic() - started
        assert waited < PATIENCE_SECONDS, f"gave up waiting for {what}"
        # Probing costs CPU that the server needs, so a long wait probes less often.
        await asyncio.sleep(min(0.02 + waited / 10, 0.25))


def free_port():
    """Pick a port below the ephemeral range, so that it stays free while a server is down."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Held:
    """A model reply that is given only once released."""

    def __init__(self, reply):
        self.reply = reply
        self.asked = asyncio.Event()
        self.released = asyncio.Event()

    async def reached(self):
        await asyncio.wait_for(self.asked.wait(), PATIENCE_SECONDS)

    def release(self):
        self.released.set()


class Server:
    """One `repocrew serve` process, which can be killed and started again on the same port."""

    def __init__(self, folder, env, *options):
        self.folder = folder
        self.options = options
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"PATH": os.environ["PATH"], "PORT": str(self.port), **env}
        self.process = None
        self._log = folder / f"server-{self.port}.log"

    @property
    def log(self):
        return self._log.read_text()

    async def start(self):
        with self._log.open("a") as log:
            self.process = await start_repocrew(
                *("serve", "--host", "127.0.0.1", *self.options),
                cwd=self.folder,
                env=self.env,
                stdout=log,
                stderr=log,
            )
        await eventually(self._is_up, "the server to start")

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()

    async def stop(self):
        self.process.terminate()
        return await asyncio.wait_for(self.process.wait(), PATIENCE_SECONDS)

    async def restart(self):
        await self.kill()
        await self.start()

    async def _is_up(self):
        assert self.process.returncode is None, self.log
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"{self.url}/healthz") as response:
                return response.ok


class Site:
    def __init__(self, folder, http, simulator, model, env):
        self.folder = folder
        self.http = http
        self.simulator = simulator
        self.model = model
        self.maintainer = LocalPerson(http, simulator.url, "maintainer", simulator)
        self.env = {
            **simulator.env,
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": MODEL_KEY,
            "REPOCREW_MODEL": "scripted",
            "REPOCREW_MODEL_WAIT_SECONDS": "2",
            "REPOCREW_DATA_DIR": str(folder / "data"),
            "REPOCREW_ADMIN_TOKEN": ADMIN_TOKEN,
            "REPOCREW_GITHUB_WRITES_PER_MINUTE": "0",
            **env,
        }
        self.server = Server(folder, self.env)
        self.db = Database(env.get("DATABASE_URL", f"sqlite:///{folder}/data/repocrew.sqlite"))
        self.queues = Queues(self.db)
        self._held = []

    async def repo(self, files=None, *, org="", private=False, **agents):
        """Create a repository as the maintainer. Each keyword is an agent's handle and file."""
        repo = await self.maintainer.create_repo(f"repo{next(_numbers)}", org=org, private=private)
        declared = {f".github/agents/{h.replace('_', '-')}.md": text for h, text in agents.items()}
        await repo.push("main", {"README.md": "# A project\n", **(files or {}), **declared})
        return repo

    def script(self, *replies, judge=(), **by_agent):
        """The model's reply to each turn; the last is repeated. Keywords give an agent its own.

        A reply may be `Held`, or a function of the request. `judge` is for the check of findings.
        Without it, that keeps every finding, and its requests are not recorded.
        """

        async def respond(request):
            own = by_agent and by_agent.get(agent_of(request).replace("-", "_"))
            if "judge_findings" in request.tool_names and not (own := judge):
                self.model.requests[:] = [r for r in self.model.requests if r is not request]
                return call("judge_findings", verdicts=[])
            reply = in_turns(*(own or replies or [say("Done.")]))(request)
            if isinstance(reply, Held):
                self._held.append(reply)
                reply.asked.set()
                await reply.released.wait()
                reply = reply.reply
            reply = reply(request) if callable(reply) else reply
            return await reply if inspect.isawaitable(reply) else reply

        self.model.respond = respond

    async def idle(self):
        """Waits until no delivery is on its way and the server has nothing left to do."""
        is_idle = partial(self.queues.is_idle, self.simulator.settle)
        await eventually(is_idle, "the server to finish its work")

    async def dispatched(self):
        """Wait until every delivery has been dispatched. Sessions may still be running."""
        await self.simulator.settle()
        await eventually(lambda: self.db.read(_all_dispatched), "deliveries to be dispatched")

    async def sessions(self, repo):
        return await self.db.read(sessions.where, tables.sessions.c.repository_id == repo.id)

    async def reasons(self, repo, number):
        """Return why each agent did or did not start, for the item's newest decided delivery."""
        history = await self.db.read(deliveries.history, repo.id, number, 100)
        newest = next((decided for _, decided in history if decided), [])
        return {each.agent: each.reason for each in newest}

    async def reset(self):
        for held in self._held:
            held.release()
        self._held.clear()
        self.script()
        await self.idle()
        self.model.requests.clear()


async def bot_comments(repo, number):
    return [each["body"] for each in await repo.comments(number) if each["user"]["login"] == BOT]


async def is_minimized(site, comment):
    query = "query($id: ID!) { node(id: $id) { ... on IssueComment { isMinimized } } }"
    return (await site.maintainer.graphql(query, id=comment["node_id"]))["node"]["isMinimized"]


def _all_dispatched(db):
    return not db.scalar(sa.select(sa.func.count()).where(tables.deliveries.c.outcome.is_(None)))


@contextlib.asynccontextmanager
async def running_site(folder, *, delay_ms=0, **env):
    """Start an installation. `env` holds further settings for the server."""
    async with (
        aiohttp.ClientSession() as http,
        Simulator(folder / "github", "", delay_ms=delay_ms) as simulator,
        ScriptedModel(in_turns(say("Done."))) as model,
    ):
        site = Site(folder, http, simulator, model, env)
        simulator.webhook_url = f"{site.server.url}/webhook"
        try:
            await site.server.start()
            yield site
        finally:
            await site.server.kill()
            site.db.close()
