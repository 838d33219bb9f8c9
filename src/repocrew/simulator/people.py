"""A client for acting as a person on a running simulator."""

import base64
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from repocrew.simulator.errors import Json
from repocrew.simulator.git import GitRunner

Files = Mapping[str, str | bytes | None]


class Refused(Exception):
    def __init__(self, request: str, status: int, body: str) -> None:
        super().__init__(f"{request}: {status} {body}")
        self.status = status
        self.body = body


@dataclass(frozen=True)
class Person:
    """Paths are relative to `/api/v3`, except those under `/_sim` and `/api`."""

    http: aiohttp.ClientSession
    url: str
    login: str

    @property
    def token(self) -> str:
        return f"user:{self.login}"

    def as_(self, login: str) -> "Person":
        return replace(self, login=login)

    async def send(self, method: str, path: str, **options: Any) -> tuple[Any, str | None]:
        """Returns the response's JSON, and the path of the next page."""
        url = self.url + ("" if path.startswith(("/_sim/", "/api/")) else "/api/v3") + path
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self.http.request(method, url, headers=headers, **options) as response:
            if not response.ok:
                raise Refused(f"{method} {path}", response.status, await response.text())
            following = response.links.get("next")
            next_path = URL(following["url"]).raw_path_qs if following else None
            return await response.json(content_type=None), next_path

    async def get(self, path: str, /, **query: str | int) -> Any:
        """Fetches every page of a list, even if the list is wrapped in an object."""
        whole, following = await self.send("GET", path, params=query)
        while following:
            page, following = await self.send("GET", following)
            if isinstance(page, list):
                whole += page
            else:
                whole |= {k: whole[k] + v for k, v in page.items() if isinstance(v, list)}
        return whole

    async def post(self, path: str, /, **body: Any) -> Any:
        return (await self.send("POST", path, json=body))[0]

    async def patch(self, path: str, /, **body: Any) -> Any:
        return (await self.send("PATCH", path, json=body))[0]

    async def put(self, path: str, /, **body: Any) -> Any:
        return (await self.send("PUT", path, json=body))[0]

    async def delete(self, path: str, /, **body: Any) -> Any:
        return (await self.send("DELETE", path, json=body or None))[0]

    async def graphql(self, query: str, /, **variables: Any) -> Any:
        answer = await self.post("/api/graphql", query=query, variables=variables)
        if "errors" in answer:
            raise Refused("POST /api/graphql", 200, str(answer["errors"]))
        return answer["data"]

    async def create_repo(self, name: str, *, org: str = "", private: bool = False) -> "Repository":
        path = f"/orgs/{org}/repos" if org else "/user/repos"
        made = await self.post(path, name=name, private=private)
        return Repository(self, made["full_name"], made["id"])

    async def fault(self, method: str, path: str, status: int | None = None, **more: Any) -> None:
        """Fails the App's next request; see `count`, `after_write` and `hold_ms`."""
        await self.post("/_sim/faults", method=method, path=path, status=status, **more)

    async def requests(self) -> list[Json]:
        return list(await self.get("/_sim/requests"))

    async def deliveries(self) -> list[Json]:
        return list(await self.get("/_sim/deliveries"))

    async def redeliver(self, guid: str) -> None:
        await self.post(f"/_sim/deliveries/{guid}/redeliver")

    async def expire_tokens(self) -> None:
        await self.post("/_sim/expire-tokens")

    async def click(self, check_run_id: int, identifier: str) -> None:
        await self.post(f"/_sim/check-runs/{check_run_id}/click", identifier=identifier)


@dataclass(frozen=True)
class Repository:
    """A repository as one person uses it. Paths are relative to the repository."""

    person: Person
    full_name: str
    id: int

    @property
    def path(self) -> str:
        return f"/repos/{self.full_name}"

    @property
    def clone_url(self) -> str:
        return f"{self.person.url}/{self.full_name}.git"

    @property
    def git_env(self) -> dict[str, str]:
        """The environment in which git acts as this person."""
        basic = base64.b64encode(f"git:{self.person.token}".encode()).decode()
        return {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{self.person.url}/.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {basic}",
        }

    def as_(self, login: str) -> "Repository":
        return replace(self, person=self.person.as_(login))

    async def get(self, path: str = "", /, **query: str | int) -> Any:
        return await self.person.get(self.path + path, **query)

    async def post(self, path: str, /, **body: Any) -> Any:
        return await self.person.post(self.path + path, **body)

    async def patch(self, path: str = "", /, **body: Any) -> Any:
        return await self.person.patch(self.path + path, **body)

    async def put(self, path: str, /, **body: Any) -> Any:
        return await self.person.put(self.path + path, **body)

    async def delete(self, path: str, /, **body: Any) -> Any:
        return await self.person.delete(self.path + path, **body)

    async def push(
        self,
        branch: str,
        files: Files,
        *,
        base: str | None = None,
        modes: Mapping[str, str] | None = None,
        message: str = "Change files",
        force: bool = False,
    ) -> str:
        """Commits files (None deletes one) with real git, pushes, and returns the SHA.

        The parent is `base` (a branch or SHA), else the branch's tip, else the default branch's.
        A file keeps its mode unless `modes` gives one, such as 100755 or 120000.
        """
        ref, git = f"refs/heads/{branch}", GitRunner()
        tips = {each["name"]: each["commit"]["sha"] for each in await self.branches()}
        default = (await self.get())["default_branch"]
        parent = tips.get(base, base) if base else tips.get(branch, tips.get(default))
        with tempfile.TemporaryDirectory() as folder:

            async def run(*args: str, stdin: bytes = b"") -> str:
                output = await git.run(Path(folder), *args, stdin=stdin, env=self.git_env)
                return output.decode(errors="replace")

            await run("init", "--quiet", "--bare", "--template=")
            known = {}
            if parent:
                await run("fetch", "--quiet", "--no-auto-gc", self.clone_url, parent)
                listing = (await run("ls-tree", "-r", "-z", parent)).split("\0")[:-1]
                known = {line.partition("\t")[2]: line[:6] for line in listing}
            script = _import_script(
                self.person.login, message, parent, files, known | dict(modes or {})
            )
            sha = (await run("fast-import", "--quiet", "--date-format=now", stdin=script)).strip()
            await run("push", "--quiet", self.clone_url, f"{'+' if force else ''}{sha}:{ref}")
        return sha

    async def read(self, path: str, ref: str = "HEAD") -> bytes:
        return base64.b64decode((await self.get(f"/contents/{quote(path)}", ref=ref))["content"])

    async def add_collaborator(self, login: str, permission: str = "push") -> "Repository":
        """Returns the repository as that person uses it."""
        await self.put(f"/collaborators/{login}", permission=permission)
        return self.as_(login)

    async def fork(self) -> "Repository":
        made = await self.post("/forks")
        return Repository(self.person, made["full_name"], made["id"])

    async def open_issue(self, title: str, body: str = "", **more: Any) -> Json:
        return dict(await self.post("/issues", title=title, body=body, **more))

    async def open_pull(
        self, head: str, title: str = "A change", body: str = "", *, base: str = "main", **more: Any
    ) -> Json:
        """A fork's branch is `login:branch`."""
        return dict(await self.post("/pulls", head=head, base=base, title=title, body=body, **more))

    async def comment(self, number: int, body: str) -> Json:
        return dict(await self.post(f"/issues/{number}/comments", body=body))

    async def review(
        self, number: int, body: str = "", event: str = "COMMENT", comments: Sequence[Json] = ()
    ) -> Json:
        path = f"/pulls/{number}/reviews"
        return dict(await self.post(path, body=body, event=event, comments=list(comments)))

    async def reply(self, number: int, comment_id: int, body: str) -> Json:
        return dict(await self.post(f"/pulls/{number}/comments/{comment_id}/replies", body=body))

    async def label(self, number: int, *names: str) -> None:
        await self.post(f"/issues/{number}/labels", labels=names)

    async def assign(self, number: int, *logins: str) -> None:
        await self.post(f"/issues/{number}/assignees", assignees=logins)

    async def request_review(self, number: int, *logins: str) -> None:
        await self.post(f"/pulls/{number}/requested_reviewers", reviewers=logins)

    async def close(self, number: int) -> None:
        await self.patch(f"/issues/{number}", state="closed")

    async def merge(self, number: int) -> str:
        return str((await self.put(f"/pulls/{number}/merge"))["sha"])

    async def mark_ready(self, number: int) -> None:
        await self.person.post(f"/_sim{self.path}/pulls/{number}/ready")

    async def enqueue(self, number: int) -> Json:
        """Adds a pull request to the merge queue, and returns its merge group."""
        return dict(await self.person.post(f"/_sim{self.path}/pulls/{number}/enqueue"))

    async def open_issue_from_template(self, title: str, *labels: str, body: str = "") -> Json:
        path = f"/_sim{self.path}/issues"
        return dict(await self.person.post(path, title=title, body=body, labels=labels))

    async def add_ruleset(self, *rules: str, branches: str = "~ALL") -> None:
        await self.post(
            "/rulesets",
            name="Rules",
            enforcement="active",
            conditions={"ref_name": {"include": [branches], "exclude": []}},
            rules=[{"type": rule} for rule in rules],
        )

    async def finish_workflow(
        self, head_branch: str, conclusion: str = "failure", log: str = "", **more: Any
    ) -> Json:
        run = {"head_branch": head_branch, "conclusion": conclusion, "log": log, **more}
        return dict(await self.person.post(f"/_sim{self.path}/workflow-runs", **run))

    async def publish_release(self, tag: str, body: str = "", **more: Any) -> Json:
        return dict(await self.post("/releases", tag_name=tag, body=body, **more))

    async def branches(self) -> list[Json]:
        return list(await self.get("/branches", per_page=100))

    async def pulls(self, state: str = "open") -> list[Json]:
        return list(await self.get("/pulls", state=state, direction="asc"))

    async def comments(self, number: int) -> list[Json]:
        return list(await self.get(f"/issues/{number}/comments"))

    async def reviews(self, number: int) -> list[Json]:
        return list(await self.get(f"/pulls/{number}/reviews"))

    async def review_comments(self, number: int) -> list[Json]:
        return list(await self.get(f"/pulls/{number}/comments"))

    async def reactions(self, comment_id: int) -> list[Json]:
        return list(await self.get(f"/issues/comments/{comment_id}/reactions"))

    async def check_runs(self, ref: str) -> list[Json]:
        """Every run on a commit, oldest first."""
        answer = await self.get(f"/commits/{quote(ref)}/check-runs", filter="all")
        return list(reversed(answer["check_runs"]))


def _import_script(
    login: str, message: str, parent: str | None, files: Files, modes: Mapping[str, str]
) -> bytes:
    """A script for `git fast-import` that makes one commit and prints its SHA."""

    def data(content: str | bytes) -> bytes:
        raw = content.encode() if isinstance(content, str) else content
        return b"data %d\n%s" % (len(raw), raw)

    committer = f"committer {login} <{login}@users.noreply.github.com> now"
    lines = [b"commit refs/heads/work", b"mark :1", committer.encode(), data(message)]
    if parent:
        lines.append(f"from {parent}".encode())
    for path, content in files.items():
        name = '"' + "".join(f"\\{byte:03o}" for byte in path.encode()) + '"'
        if content is None:
            lines.append(f"D {name}".encode())
        else:
            lines += [f"M {modes.get(path, '100644')} inline {name}".encode(), data(content)]
    return b"\n".join([*lines, b"", b"get-mark :1", b""])
