"""Helpers for acting as the operator, through the API or the `repocrew` command."""

import asyncio
import json

from tests.support.processes import start_repocrew
from tests.support.site import ADMIN_TOKEN, PATIENCE_SECONDS, eventually

AUTHORIZED = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
AS_JSON = {"Accept": "application/json"}


class Api:
    """An API client whose calls assert the response's status and return its JSON."""

    def __init__(self, site, server=None):
        self.site = site
        self.url = f"{(server or site.server).url}/api/v1"
        # This collects the text of every response.
        self.heard = []

    async def send(self, method, path, status=200, headers=AUTHORIZED, **options):
        async with self.site.http.request(
            method, self.url + path, headers=headers, **options
        ) as response:
            text = await response.text()
        self.heard.append(text)
        assert response.status == status, f"{method} {path}: {response.status} {text}"
        return json.loads(text) if text else None

    async def get(self, path, status=200, /, **query):
        return await self.send("GET", path, status, AUTHORIZED | AS_JSON, params=query)

    async def post(self, path, status=200, /, **body):
        return await self.send("POST", path, status, json=body or None)

    async def put(self, path, status=200, /, **body):
        return await self.send("PUT", path, status, json=body)

    async def store(self, kind, scope, status=201, /, **spec):
        return await self.post(f"/{kind}s", status, scope=scope, spec=spec)

    async def configure(self, scope, status=200, /, **spec):
        return await self.send("PATCH", "/settings", status, json={"scope": scope, "spec": spec})

    async def start(self, repo, agent, status=201, /, **request):
        request = {"agent": agent, "prompt": "Do it.", **request}
        return await self.post(f"{repo.path}/sessions", status, **request)

    async def reaches(self, session, state="completed"):
        async def arrived():
            now = await self.get(f"/sessions/{session['id']}")
            return now if now["state"] == state else None

        return await eventually(arrived, f"the session to be {state}")

    async def run(self, repo, agent, **request):
        return await self.reaches(await self.start(repo, agent, **request))


def scope_of(repo):
    return f"repo:{repo.full_name}"


def fields(error):
    return [each["field"] for each in error["fields"]]


async def repocrew(site, *arguments, stdin="", code=0, cwd=None, **env):
    """Runs the command with the server's settings. None in `env` removes one."""
    env = {**site.server.env, "REPOCREW_URL": site.server.url, **env}
    process = await start_repocrew(
        *arguments,
        cwd=cwd or site.folder,
        env={name: value for name, value in env.items() if value is not None},
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await asyncio.wait_for(process.communicate(stdin.encode()), PATIENCE_SECONDS)
    assert process.returncode == code and b"Traceback" not in output, output.decode()
    return output.decode()
