"""Bare repositories on disk, driven through the git program."""

import asyncio
import os
import re
import secrets
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakValueDictionary

from cachetools import LRUCache

from repocrew.simulator.diffs import Diff, parse_diff

NO_COMMIT = "0" * 40
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
LOG_FORMAT = "--format=%H%n%T%n%P%n%an%n%ae%n%at%n%cn%n%ce%n%ct%n%B"
CONFIG = "[core]\nbare = true\nfsync = none\n"


class GitFailed(Exception):
    pass


@dataclass(frozen=True)
class Signature:
    name: str
    email: str
    date: str


@dataclass(frozen=True)
class GitCommit:
    sha: str
    tree: str
    parents: list[str]
    author: Signature
    committer: Signature
    message: str


@dataclass(frozen=True)
class GitEntry:
    path: str
    mode: str
    type: str
    sha: str
    size: int | None = None


class GitRunner:
    """Runs git, a few processes at a time, untouched by the user's own configuration."""

    def __init__(self) -> None:
        self._outputs: LRUCache[Hashable, bytes] = LRUCache(
            128 * 2**20, getsizeof=lambda output: len(output) + 500
        )
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
        self._slots = asyncio.Semaphore(16)

    async def run_cached(
        self, scope: Hashable, folder: Path, *args: str, env: Mapping[str, str] | None = None
    ) -> bytes:
        """Runs a command once in each scope, even if several callers want it at the same moment."""
        key = (scope, *args)
        async with self._locks.setdefault(key, asyncio.Lock()):
            if (output := self._outputs.get(key)) is None:
                output = await self.run(folder, *args, env=env)
                if len(output) < self._outputs.maxsize / 8:
                    self._outputs[key] = output
        return output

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
            output, errors = await process.communicate(stdin)
        if process.returncode:
            raise GitFailed(errors.decode(errors="replace").strip())
        return output


@dataclass
class SharedObjects:
    """The objects that a repository shares with its forks, as on GitHub.

    No object is ever changed or removed, so what git has said of one need not be asked again.
    """

    folder: Path
    signed: set[str] = field(default_factory=set)
    commits: dict[str, GitCommit] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)

    def remember(self, commit: GitCommit) -> GitCommit:
        self.commits[commit.sha] = commit
        self.types |= {commit.sha: "commit", commit.tree: "tree"}
        return commit

    def linear_history(self, base: str, head: str) -> list[GitCommit] | None:
        """The commits after `base` up to `head`, if all are known and none is a merge."""
        history = []
        while head != base:
            commit = self.commits.get(head)
            if commit is None or len(commit.parents) != 1:
                return None
            history.append(commit)
            head = commit.parents[0]
        return history[::-1]


class BareRepository:
    def __init__(
        self, git: GitRunner, folder: Path, source: "BareRepository | None" = None
    ) -> None:
        self._git = git
        self.folder = folder
        self._objects: SharedObjects = (
            source._objects if source else SharedObjects(folder / "objects")
        )
        self.signed = self._objects.signed

    def create(self, branch: str) -> None:
        """Writes the little that git needs to see a repository, which saves running `git init`."""
        (self.folder / "refs").mkdir(parents=True)
        (self.folder / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
        (self.folder / "config").write_text(CONFIG)
        if self._objects.folder.parent == self.folder:
            self._objects.folder.mkdir()
        else:
            (self.folder / "objects").symlink_to(self._objects.folder)

    async def run(self, *args: str, stdin: bytes = b"", **env: str) -> bytes:
        return await self._git.run(self.folder, *args, stdin=stdin, env=env)

    async def query(self, *args: str) -> bytes:
        """Runs a command about objects named by SHA, whose output therefore never changes."""
        return await self._git.run_cached(self._objects.folder, self.folder, *args)

    async def query_shared(self, *args: str, **env: str) -> bytes:
        """Runs a command whose output is the same in every repository where it succeeds."""
        return await self._git.run_cached(tuple(env.items()), self.folder, *args, env=env)

    async def refs(self) -> dict[str, str]:
        listing = await self.run("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split(" ") for line in listing.decode(errors="replace").split("\n")[:-1])

    async def find(self, sha: str, kind: str) -> str | None:
        """The full SHA of the commit, tree or blob that `sha` leads to."""
        if kind == "tree" and sha in self._objects.commits:
            return self._objects.commits[sha].tree
        if sha in self._objects.types:
            return sha if self._objects.types[sha] == kind else None
        if not re.fullmatch(r"[0-9a-f]{7,40}", sha):
            return None
        return await self._query_sha("rev-parse", "--verify", f"{sha}^{{{kind}}}")

    async def log(self, *args: str) -> list[GitCommit]:
        output = await self.query("log", "-z", LOG_FORMAT, *args)
        return [self._objects.remember(_parse_commit(record)) for record in _fields(output)]

    async def log_with_changes(self, *args: str) -> list[tuple[GitCommit, dict[str, str]]]:
        """Each commit, with git's status letter for each path that it changes."""
        flags = ["--name-status", "--no-renames", "--diff-merges=first-parent"]
        fields = iter(_fields(await self.query("log", "-z", LOG_FORMAT, *flags, *args)))
        log: list[tuple[GitCommit, dict[str, str]]] = []
        for record in fields:
            if len(letter := record.strip()) == 1:
                log[-1][1][next(fields)] = letter
            else:
                log.append((self._objects.remember(_parse_commit(record)), {}))
        return log

    async def commit(self, sha: str) -> GitCommit:
        return self._objects.commits.get(sha) or (await self.log("-1", sha))[0]

    async def between(self, base: str, head: str) -> list[GitCommit]:
        if (history := self._objects.linear_history(base, head)) is not None:
            return history
        if self._objects.linear_history(head, base):
            return []
        return await self.log("--reverse", f"{base}..{head}")

    async def blob(self, sha: str) -> bytes:
        """The caller must have found the blob in this repository."""
        return await self.query_shared("cat-file", "blob", sha)

    async def entries(self, sha: str, *, recursive: bool) -> list[GitEntry]:
        """Lists a tree or a commit, which the caller must have found in this repository."""
        tree = self._objects.commits[sha].tree if sha in self._objects.commits else sha
        flags = ["-r", "-t"] if recursive else []
        entries = []
        for record in _fields(await self.query_shared("ls-tree", "-z", "-l", *flags, tree)):
            facts, _, path = record.partition("\t")
            mode, kind, sha, size = facts.split()
            entries.append(GitEntry(path, mode, kind, sha, int(size) if size.isdigit() else None))
        # A submodule's commit is not among this repository's objects.
        self._objects.types |= {each.sha: each.type for each in entries if each.type != "commit"}
        return entries

    async def merge_base(self, one: str, other: str) -> str | None:
        for ancestor, descendant in ((one, other), (other, one)):
            if self._objects.linear_history(ancestor, descendant):
                return ancestor
        return await self._query_sha("merge-base", one, other)

    async def diff(self, base: str, head: str) -> Diff:
        flags = ["-r", "-M", "-z", "--raw", "-p"]
        return parse_diff(await self.query("diff-tree", *flags, base, head))

    async def blame(self, commit: str, path: str) -> list[tuple[str, int, int]]:
        """The commit, first line and last line of each range. A missing file has none."""
        try:
            output = await self.query("blame", "--porcelain", commit, "--", path)
        except GitFailed:
            return []
        headers = re.findall(rb"^([0-9a-f]{40}) \d+ (\d+) (\d+)$", output, re.MULTILINE)
        return [(sha.decode(), int(at), int(at) + int(count) - 1) for sha, at, count in headers]

    async def merged_tree(self, ours: str, theirs: str) -> str | None:
        """None if the two commits conflict."""
        return await self._query_sha("merge-tree", "--write-tree", ours, theirs)

    async def write_blob(self, content: bytes) -> str:
        return self._written("blob", await self.run("hash-object", "-w", "--stdin", stdin=content))

    async def write_tree(self, base: str | None, changes: Sequence[GitEntry]) -> str:
        """Applies changes to the tree `base`. An entry of mode 0 removes its path."""
        index = self.folder / f"index-{secrets.token_hex(8)}"
        records = "".join(f"{entry.mode} {entry.sha}\t{entry.path}\0" for entry in changes).encode()
        env = {"GIT_INDEX_FILE": str(index)}
        try:
            await self.run("read-tree", base or "--empty", stdin=b"", **env)
            await self.run("update-index", "-z", "--index-info", stdin=records, **env)
            return self._written("tree", await self.run("write-tree", stdin=b"", **env))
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
        output = await self.run("commit-tree", tree, *flags, stdin=message.encode(), **env)
        # Reading the commit now answers the several questions about it that always follow.
        return (await self.commit(output.decode().strip())).sha

    def _written(self, kind: str, output: bytes) -> str:
        sha = output.decode().strip()
        self._objects.types[sha] = kind
        return sha

    async def _query_sha(self, *args: str) -> str | None:
        try:
            return (await self.query(*args)).decode().strip()
        except GitFailed:
            return None


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _fields(output: bytes) -> list[str]:
    return output.decode(errors="replace").split("\0")[:-1]


def _parse_commit(record: str) -> GitCommit:
    sha, tree, parents, *people, message = record.split("\n", 9)
    author, committer = (
        Signature(name, email, timestamp(int(seconds or 0)))
        for name, email, seconds in (people[:3], people[3:])
    )
    return GitCommit(sha, tree, parents.split(), author, committer, message.rstrip("\n"))
