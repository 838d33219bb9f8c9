"""Bare repositories on disk, driven through the git program."""

import asyncio
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakValueDictionary

from cachetools import LRUCache

from repocrew.simulator.diffs import Diff, parse_diff

NO_COMMIT = "0" * 40
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
LOG_FORMAT = "--format=%H%n%T%n%P%n%an%n%ae%n%at%n%cn%n%ce%n%ct%n%B"


class GitFailed(Exception):
    pass


@dataclass(frozen=True)
class Signature:
    name: str
    email: str
    date: str


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: list[str]
    author: Signature
    committer: Signature
    message: str


@dataclass(frozen=True)
class Entry:
    path: str
    mode: str
    type: str
    sha: str
    size: int | None = None


class Git:
    """Runs git, a few processes at a time, untouched by the user's own configuration."""

    def __init__(self) -> None:
        self._answers: LRUCache[tuple[object, ...], bytes] = LRUCache(
            128 * 2**20, getsizeof=lambda answer: len(answer) + 500
        )
        self._asking: WeakValueDictionary[tuple[object, ...], asyncio.Lock] = WeakValueDictionary()
        self._slots = asyncio.Semaphore(16)

    async def ask(self, objects: Path, folder: Path, *args: str) -> bytes:
        """Runs a command once for a store of objects, however many ask at the same moment."""
        key = (objects, *args)
        async with self._asking.setdefault(key, asyncio.Lock()):
            if (answer := self._answers.get(key)) is None:
                answer = await self.run(folder, *args)
                if len(answer) < self._answers.maxsize / 8:
                    self._answers[key] = answer
        return answer

    async def run(
        self, folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> bytes:
        if any("\0" in argument for argument in args):
            raise GitFailed("an argument holds a null character")
        async with self._slots:
            process = await asyncio.create_subprocess_exec(
                "git",
                *args,
                cwd=folder,
                env={
                    "PATH": os.environ.get("PATH", os.defpath),
                    "GIT_CONFIG_NOSYSTEM": "1",
                    "GIT_LITERAL_PATHSPECS": "1",
                    "GIT_TERMINAL_PROMPT": "0",
                    **(env or {}),
                },
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
            )
            output, complaint = await process.communicate(stdin)
        if process.returncode:
            raise GitFailed(complaint.decode(errors="replace").strip())
        return output


class BareRepository:
    """A repository's refs, and the objects that it shares with its forks, as on GitHub."""

    def __init__(self, git: Git, folder: Path, source: "BareRepository | None" = None) -> None:
        self._git = git
        self.folder = folder
        self._objects: Path = source._objects if source else folder / "objects"
        self.signed: set[str] = source.signed if source else set()

    async def create(self, branch: str) -> None:
        def make_folder() -> None:
            self.folder.mkdir(parents=True)
            if self._objects.parent != self.folder:
                (self.folder / "objects").symlink_to(self._objects)

        await asyncio.to_thread(make_folder)
        await self.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={branch}")

    async def run(self, *args: str, stdin: bytes = b"", **env: str) -> bytes:
        return await self._git.run(self.folder, *args, stdin=stdin, env=env)

    async def ask(self, *args: str) -> bytes:
        """Runs a command about objects named by SHA, whose answer therefore never changes."""
        return await self._git.ask(self._objects, self.folder, *args)

    async def refs(self) -> dict[str, str]:
        listing = await self.run("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split(" ") for line in listing.decode(errors="replace").split("\n")[:-1])

    async def find(self, sha: str, kind: str) -> str | None:
        """The full SHA of the commit, tree or blob that `sha` leads to."""
        if not re.fullmatch(r"[0-9a-f]{7,40}", sha):
            return None
        try:
            return (await self.ask("rev-parse", "--verify", f"{sha}^{{{kind}}}")).decode().strip()
        except GitFailed:
            return None

    async def log(self, *args: str) -> list[Commit]:
        output = await self.ask("log", "-z", LOG_FORMAT, *args)
        return [_commit(record) for record in output.decode(errors="replace").split("\0")[:-1]]

    async def commit(self, sha: str) -> Commit:
        return (await self.log("-1", sha))[0]

    async def between(self, base: str, head: str) -> list[Commit]:
        return await self.log("--reverse", f"{base}..{head}")

    async def blob(self, sha: str) -> bytes:
        return await self.ask("cat-file", "blob", sha)

    async def entries(self, tree: str, *, recursive: bool) -> list[Entry]:
        output = await self.ask("ls-tree", "-z", "-l", *(["-r", "-t"] if recursive else []), tree)
        entries = []
        for record in output.decode(errors="replace").split("\0")[:-1]:
            facts, _, path = record.partition("\t")
            mode, kind, sha, size = facts.split()
            entries.append(Entry(path, mode, kind, sha, int(size) if size.isdigit() else None))
        return entries

    async def merge_base(self, one: str, other: str) -> str | None:
        try:
            return (await self.ask("merge-base", one, other)).decode().strip()
        except GitFailed:
            return None

    async def diff(self, base: str, head: str) -> Diff:
        return parse_diff(await self.ask("diff-tree", "-r", "-M", "-z", "--raw", "-p", base, head))

    async def blame(self, commit: str, path: str) -> list[tuple[str, int, int]]:
        """The commit, first line and last line of each range. A missing file has none."""
        try:
            output = await self.ask("blame", "--porcelain", commit, "--", path)
        except GitFailed:
            return []
        headers = re.findall(rb"^([0-9a-f]{40}) \d+ (\d+) (\d+)$", output, re.MULTILINE)
        return [(sha.decode(), int(at), int(at) + int(count) - 1) for sha, at, count in headers]

    async def merged_tree(self, ours: str, theirs: str) -> str | None:
        """None if the two commits conflict."""
        try:
            return (await self.ask("merge-tree", "--write-tree", ours, theirs)).decode().strip()
        except GitFailed:
            return None

    async def write_blob(self, content: bytes) -> str:
        return (await self.run("hash-object", "-w", "--stdin", stdin=content)).decode().strip()

    async def write_tree(self, base: str | None, changes: Sequence[Entry]) -> str:
        """Lays files over `base`. An entry of mode 0 removes its path."""
        index = self.folder / f"index-{secrets.token_hex(8)}"
        records = "".join(f"{entry.mode} {entry.sha}\t{entry.path}\0" for entry in changes).encode()
        env = {"GIT_INDEX_FILE": str(index)}
        try:
            await self.run("read-tree", base or "--empty", stdin=b"", **env)
            await self.run("update-index", "-z", "--index-info", stdin=records, **env)
            return (await self.run("write-tree", stdin=b"", **env)).decode().strip()
        finally:
            await asyncio.to_thread(index.unlink, missing_ok=True)

    async def write_commit(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        author: Signature,
        committer: Signature,
    ) -> str:
        env = {
            f"GIT_{role}_{fact.upper()}": value
            for role, signature in (("AUTHOR", author), ("COMMITTER", committer))
            for fact, value in vars(signature).items()
        }
        flags = [flag for parent in parents for flag in ("-p", parent)]
        sha = await self.run("commit-tree", tree, *flags, stdin=message.encode(), **env)
        return sha.decode().strip()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _commit(record: str) -> Commit:
    sha, tree, parents, *people, message = record.split("\n", 9)
    author, committer = (
        Signature(name, email, timestamp(int(seconds or 0)))
        for name, email, seconds in (people[:3], people[3:])
    )
    return Commit(sha, tree, parents.split(), author, committer, message.rstrip("\n"))
