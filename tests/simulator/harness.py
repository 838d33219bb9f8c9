"""A simulator with a webhook that keeps what it gets, and the App's side of the conversation."""

import json
import os
import subprocess
import time
from asyncio import to_thread
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import jwt
import pytest
from aiohttp import ClientSession, web
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from repocrew.simulator import Simulator
from repocrew.simulator.people import Person, Refused

CALC = "".join(f"line {number}\n" for number in range(1, 61))
# Its two hunks cover lines 7 to 13, and 40 to 46.
EDITED_CALC = CALC.replace("line 10\n", "ten\n").replace("line 43\n", "forty-three\n")

load_key = cache(load_pem_private_key)


class Bearer(Person):
    """Sends its login, as it is, for a token."""

    @property
    def token(self):
        return self.login


@contextmanager
def refused(status, saying=""):
    with pytest.raises(Refused) as caught:
        yield
    assert (caught.value.status, saying in caught.value.body) == (status, True), caught.value


@dataclass
class Harness:
    simulator: Simulator
    http: ClientSession
    received: list = field(default_factory=list)
    answer: int = 202

    async def receive(self, request):
        self.received.append((request.headers, await request.read()))
        return web.Response(status=self.answer)

    def person(self, login):
        return Person(self.http, self.simulator.url, login)

    def app(self, key=None, **claims):
        env, now = self.simulator.env, int(time.time())
        claims = {"iat": now - 60, "exp": now + 540, "iss": env["GITHUB_APP_ID"]} | claims
        key = key or load_key(Path(env["GITHUB_PRIVATE_KEY_PATH"]).read_bytes(), None)
        return Bearer(self.http, self.simulator.url, jwt.encode(claims, key, "RS256"))

    async def installed(self, repo, **narrowing):
        """The repository in the hands of the App's installation."""
        app = self.app()
        installation = await app.get(f"{repo.path}/installation")
        made = await app.post(f"/app/installations/{installation['id']}/access_tokens", **narrowing)
        return replace(repo, person=app.as_(made["token"]))

    async def raw(self, who, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {who.token}"} if who and not headers else headers
        url = self.simulator.url + path
        options = {"allow_redirects": False, "headers": headers} | options
        async with self.http.request(method, url, **options) as response:
            response.payload = await response.read()
        return response

    async def fetch(self, repo, path, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Authorization"] = f"token {repo.person.token}"
        return await self.raw(None, "GET", f"/api/v3{repo.path}{path}", headers)

    async def new_deliveries(self):
        """The deliveries since the last call, as (kind, payload), in the order they were sent."""
        await self.simulator.settle()
        order = [each["guid"] for each in await self.person("maintainer").deliveries()]
        received = sorted(self.received, key=lambda r: order.index(r[0]["X-GitHub-Delivery"]))
        self.received.clear()
        payloads = [(headers["X-GitHub-Event"], json.loads(body)) for headers, body in received]
        return [(f"{event}.{p.get('action', '')}".rstrip("."), p) for event, p in payloads]

    async def kinds(self):
        return [kind for kind, _ in await self.new_deliveries()]


async def git(folder, *args, env=None):
    env = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"} | (
        env or {}
    )
    command = ["git", "-c", "user.name=maintainer", "-c", "user.email=m@example.test", *args]
    return await to_thread(
        subprocess.run, command, cwd=folder, env=env, capture_output=True, text=True
    )


async def commit_files(repo, parent, files):
    """Makes a commit through the Git Data API, and moves no ref."""
    items = [
        {"path": path, "mode": "100644", "type": "blob"}
        | ({"sha": None} if content is None else {"content": content})
        for path, content in files.items()
    ]
    base = (await repo.get(f"/git/commits/{parent}"))["tree"]["sha"]
    tree = await repo.post("/git/trees", base_tree=base, tree=items)
    commit = await repo.post("/git/commits", message="Edit", tree=tree["sha"], parents=[parent])
    return commit["sha"]


async def tip(repo, branch):
    return (await repo.get(f"/git/ref/heads/{branch}"))["object"]["sha"]
