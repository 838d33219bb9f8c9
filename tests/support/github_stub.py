"""A scripted server, for GitHub responses that the simulator never gives."""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from aiohttp import web

REPO = "/api/v3/repos/acme/widgets"
INFO = {
    "id": 7,
    "full_name": "acme/widgets",
    "default_branch": "trunk",
    "private": True,
    "html_url": "",
}
APP = {"id": 1, "slug": "crew", "name": "Crew", "html_url": "", "permissions": {}, "events": []}


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


def reply(body=None, status=200, **headers):
    """Script a response. Bytes are sent as they are; `retry_after=3` sets `retry-after: 3`."""
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}

    async def answer(request):
        return web.Response(body=raw, status=status, headers=headers)

    return answer


async def hang_up(request):
    request.transport.close()
    return web.Response()


async def never_answer(request):
    await asyncio.Event().wait()


def comment(id=1, body="Hello", login="crew[bot]"):
    now = "2026-01-01T00:00:00Z"
    post = {"id": id, "node_id": f"C{id}", "html_url": "", "created_at": now, "updated_at": now}
    return post | {"body": body, "user": {"login": login}}


class Stub:
    def __init__(self):
        self.seen = []
        self.minted = []
        self.token_life = timedelta(hours=1)
        self._scripts = defaultdict(list)
        self.app = web.Application(client_max_size=2**24)
        self.app.router.add_route("*", "/{path:.*}", self._answer)
        self.on("GET", "/api/v3/app", reply(APP))

    def on(self, method, path, *answers):
        """Gives the answers in turn, and the last one from then on."""
        self._scripts[method, path] = list(answers)

    def asked(self, method, path):
        return [seen for seen in self.seen if (seen.method, seen.path) == (method, path)]

    async def _answer(self, request):
        body = await request.json() if request.can_read_body else None
        path = request.raw_path.partition("?")[0]
        seen = Seen(request.method, path, dict(request.query), request.headers, body)
        self.seen.append(seen)
        if script := self._scripts[request.method, path]:
            return await (script.pop(0) if len(script) > 1 else script[0])(request)
        if path.endswith("/access_tokens"):
            self.minted.append(seen)
            expiry = (datetime.now(UTC) + self.token_life).isoformat()
            return web.json_response({"token": f"token-{len(self.minted)}", "expires_at": expiry})
        return web.json_response({"message": "Not Found"}, status=404)
