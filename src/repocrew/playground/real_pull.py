"""Copies a pull request from a real GitHub, for `try --pr`. It only ever reads there."""

import asyncio
import base64
import os
import re
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from repocrew.github import GitHubError, NotFound, PullRequest, RetryPolicy, Urls
from repocrew.github.client import ApiClient
from repocrew.github.credentials import UserCredential
from repocrew.github.http import Caller, HttpClient
from repocrew.playground import PlaygroundError
from repocrew.playground.environment import LOOPBACK, user_settings
from repocrew.playground.launch import Scenario
from repocrew.playground.local_agents import LocalAgent
from repocrew.playground.replay import clone_history, fetch_commits, replay

# A browser's address may go on with a tab such as `/files`, a query or an anchor.
_PULL_URL = re.compile(
    r"(?P<scheme>https?://)?(?:www\.)?(?P<host>[\w.-]+(?::\d{1,5})?)"
    r"/(?P<name>[\w-]+/[\w.-]+)/pull/(?P<number>\d+)(?:[/?#.].*)?",
    re.ASCII,
)
_INSIDERS = {"OWNER", "MEMBER", "COLLABORATOR"}


class _PullWithAssociation(PullRequest):
    author_association: str = "NONE"


@dataclass(frozen=True)
class PullAddress:
    urls: Urls
    full_name: str
    number: int

    @classmethod
    def parse(cls, url: str) -> "PullAddress":
        try:
            if found := _PULL_URL.fullmatch(url.strip()):
                urls = Urls.from_api_url((found["scheme"] or "https://") + found["host"])
                return cls(urls, found["name"], int(found["number"]))
        except ValueError:
            pass
        raise PlaygroundError("--pr takes a URL such as https://github.com/OWNER/REPO/pull/123.")

    def may_get_token(self, api_url: str) -> bool:
        """A pasted link must not carry the token to a host that the user has not configured."""
        return self.urls == Urls.from_api_url(api_url) or URL(self.urls.web).host == LOOPBACK


async def copy_pull(url: str, agent: LocalAgent, folder: Path) -> Scenario:
    address = PullAddress.parse(url)
    api_url = user_settings({"github_api_url"}).github_api_url
    token = os.environ.get("GITHUB_TOKEN", "").strip() if address.may_get_token(api_url) else ""
    pull = await _read_pull(address, token)

    def copy() -> Scenario:
        clone_url, credentials = address.urls.clone(address.full_name), _git_env(address, token)
        source = clone_history(clone_url, folder / "history", credentials)
        fetch_commits(source, pull.base.sha, pull.head.sha)
        copied = replay(source, pull.base.sha, pull.head.sha, agent.setup_files(), folder / "copy")
        return Scenario(copied, pull.title, pull.body, pull.author_association not in _INSIDERS)

    return await asyncio.to_thread(copy)


async def _read_pull(address: PullAddress, token: str) -> _PullWithAssociation:
    if not re.fullmatch(r"[!-~]*", token):
        raise PlaygroundError("GITHUB_TOKEN holds characters that no token has.")
    # One try, since waiting out the rate limit of anonymous requests can take an hour.
    http = HttpClient(address.urls, RetryPolicy(tries=1))
    api = ApiClient(http, Caller(UserCredential(token) if token else None))
    name = f"{address.full_name}#{address.number}"
    try:
        path = f"/repos/{address.full_name}/pulls/{address.number}"
        return await api.get(path, _PullWithAssociation)
    except GitHubError as error:
        problem = f"{name} cannot be read: {error}"
        if isinstance(error, NotFound):
            problem = f"There is no pull request {name}, or it is private."
        advice = (
            "Check that GITHUB_TOKEN may read it."
            if token
            else "To sign in, set GITHUB_TOKEN and, unless it is for github.com, GITHUB_API_URL."
        )
        raise PlaygroundError(f"{problem}\n{advice}") from None
    finally:
        await http.close()


def _git_env(address: PullAddress, token: str) -> dict[str, str]:
    """Passes the token in the environment, where neither `ps` nor the clone's files show it."""
    if not token:
        return {}
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    index = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(index + 1),
        f"GIT_CONFIG_KEY_{index}": f"http.{address.urls.web}/.extraheader",
        f"GIT_CONFIG_VALUE_{index}": f"Authorization: Basic {basic}",
    }
