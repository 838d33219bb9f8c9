"""Helpers for the tests of coding agents."""

import os
import re
import tempfile
from pathlib import Path

from repocrew.sandbox import Sandbox
from repocrew.simulator.git import GitRunner
from repocrew.simulator.model import call
from tests.support.programs import missing
from tests.support.site import agent, bot_comments

CALC = "def add(a, b):\n    return a + b\n"
BROKEN = "def add(a, b):\n    return a - b\n"
FIX = call("edit_file", path="calc.py", old="a - b", new="a + b")
COMMIT = call("commit", message="Add instead of subtracting")


async def needs_sandbox():
    with tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(Path(folder) / "sandboxes")
        await sandbox.probe()
    if sandbox.unavailable:
        missing(f"a sandbox ({sandbox.unavailable})")


def coder(**header):
    return agent(**{"kind": "code", "approval": "none", **header})


async def assign(site, repo):
    """Open an issue for the coder, and wait until the server is idle."""
    await repo.open_issue("add is wrong", labels=["agent:coder"])
    await site.idle()


async def tell(site, repo, number, text):
    await repo.comment(number, text)
    await site.idle()


async def waiting(repo, number):
    """Return the tool name and id of each open approval request."""
    text = "\n".join(await bot_comments(repo, number))
    return re.findall(r"Waiting for approval to run `(\w+)` \(id `(\w+)`\)", text)


async def states(site, repo):
    return [each.conclusion or each.state for each in await site.sessions(repo)]


async def resolved(site, repo, number):
    """Return whether each review thread of a pull request is resolved."""
    owner, name = repo.path.split("/")[-2:]
    query = """query($owner: String!, $name: String!, $number: Int!) {
      repository(owner: $owner, name: $name) {
        pullRequest(number: $number) { reviewThreads(first: 100) { nodes { isResolved } } }
      }
    }"""
    data = await site.maintainer.graphql(query, owner=owner, name=name, number=number)
    threads = data["repository"]["pullRequest"]["reviewThreads"]["nodes"]
    return [each["isResolved"] for each in threads]


async def branch_names(repo):
    return {each["name"] for each in await repo.branches()}


class Clone:
    """A bare clone, for checking a repository with real git."""

    def __init__(self, folder):
        self.folder = folder

    @classmethod
    async def of(cls, site, repo):
        folder = Path(tempfile.mkdtemp(dir=site.folder))
        await GitRunner().run(folder, "clone", "--bare", repo.clone_url, ".", env=repo.git_env)
        return cls(folder)

    async def git(self, *arguments):
        return await GitRunner().run(self.folder, *arguments)

    async def files(self, ref):
        """Return the mode and bytes of each path at `ref`."""
        found = {}
        for entry in (await self.git("ls-tree", "-rz", ref)).split(b"\0")[:-1]:
            about, _, path = entry.partition(b"\t")
            mode, _, sha = about.decode().split()
            found[os.fsdecode(path)] = mode, await self.git("cat-file", "blob", sha)
        return found

    async def subjects(self, ref):
        """Return the subjects of the commits on `ref` that `main` lacks, oldest first."""
        log = await self.git("log", "--reverse", "--first-parent", "--format=%s", f"main..{ref}")
        return log.decode().splitlines()
