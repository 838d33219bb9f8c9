"""Helpers for the tests of what starts an agent."""

import contextlib
import hmac
import io
import uuid

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.site import agent_of

EVERYONE = "{on: everyone}"
ON_PULLS = "{pull_request: true}"


class Starts:
    """Each awaited call returns the sessions started since the last, as `agent:trigger`."""

    def __init__(self, site, repo):
        self._site = site
        self._repo = repo
        self._seen = 0

    async def __call__(self, *, still_running=False):
        await (self._site.dispatched() if still_running else self._site.idle())
        sessions = await self._site.sessions(self._repo)
        new, self._seen = sessions[self._seen :], len(sessions)
        return sorted(f"{each.agent}:{each.origin.trigger}" for each in new)


async def pull_request(repo, branch="change", files=None, **more):
    """Push a branch, open a pull request for it, and return its head."""
    head = await repo.push(branch, files or {"calc.py": f"# {branch}\n"})
    await repo.open_pull(branch, **more)
    return head


async def pull_from_fork(repo, files, branch="change", **more):
    """Open a pull request as an outsider, and return the fork and the head."""
    outsider = repo.as_("outsider")
    fork = await outsider.fork()
    head = await fork.push(branch, files)
    await outsider.open_pull(f"outsider:{branch}", **more)
    return fork, head


async def conclusions(site, repo):
    return [each.conclusion for each in await site.sessions(repo)]


def last_request(site, handle):
    return [each for each in site.model.requests if agent_of(each) == handle][-1]


@contextlib.asynccontextmanager
async def undelivered(site):
    """Divert deliveries from the server. Yield their payloads by GUID, for `redeliver`."""
    lost = {}

    async def swallow(request):
        lost[request.headers["X-GitHub-Delivery"]] = await request.json()
        return web.Response(status=202)

    await site.simulator.settle()
    url = site.simulator.webhook_url
    async with RawTestServer(swallow) as elsewhere:
        site.simulator.webhook_url = str(elsewhere.make_url("/"))
        try:
            yield lost
            await site.simulator.settle()
            # Redeliver them here too, or the server would later recover them as missed.
            for guid in list(lost):
                await site.maintainer.redeliver(guid)
        finally:
            site.simulator.webhook_url = url


def signature(body, secret):
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()


async def deliver(site, body, **changed):
    """Post a delivery and return the status. A header set to None is left out."""
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "issue_comment",
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": signature(body, site.simulator.env["GITHUB_WEBHOOK_SECRET"]),
    } | {name.replace("_", "-"): value for name, value in changed.items()}
    given = {name: value for name, value in headers.items() if value is not None}
    url = f"{site.server.url}/webhook"
    async with site.http.post(url, data=io.BytesIO(body), headers=given) as response:
        return response.status
