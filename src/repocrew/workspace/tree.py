"""One commit's files, read from the object store."""

import asyncio
import fcntl
import posixpath
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from repocrew.workspace.display import escaped
from repocrew.workspace.edits import FOLDER, LINK, Edit, fingerprint
from repocrew.workspace.git import Git, GitError, records
from repocrew.workspace.locks import locked
from repocrew.workspace.paths import parents

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""The tree without files, which git knows without storing it."""

MAX_LINK_HOPS = 16
MAX_DIFF_BYTES = 4_000_000

_ESCAPES = {byte: b"\\%03o" % byte for byte in b'"\\\n'}


@dataclass(frozen=True)
class Entry:
    path: str
    mode: str
    sha: str
    size: int


@dataclass(frozen=True)
class TreeChange:
    """How a path differs between two trees. A mode is None on the side that lacks the path."""

    path: str
    old_mode: str | None
    mode: str | None
    sha: str


@dataclass(frozen=True)
class Tree:
    git: Git
    sha: str
    """The SHA of a commit or of a tree."""

    @classmethod
    def of(cls, git: Git, commit: str | None) -> Self:
        return cls(git, commit or EMPTY)

    async def entry(self, path: str) -> Entry | None:
        if not path:
            return Entry("", FOLDER, self.sha, 0)
        return next(iter(await self.entries(path)), None)

    async def entries(self, *paths: str, recursive: bool = False) -> list[Entry]:
        """The entries of these paths. A path that ends in a slash gives that folder's entries."""
        flags = "-zlr" if recursive else "-zl"
        listing = await self.git.run("ls-tree", flags, self.sha, "--", *paths)
        entries = map(_entry, listing.split(b"\0")[:-1])
        return await asyncio.to_thread(list, entries) if recursive else list(entries)

    @asynccontextmanager
    async def walk(self, folder: str, *, recursive: bool) -> AsyncIterator[AsyncIterator[Entry]]:
        """Streams a folder's entries, without their sizes."""
        within = [f"{folder}/"] if folder else []
        flags = "-zr" if recursive else "-z"
        async with self.git.stream("ls-tree", flags, self.sha, "--", *within) as chunks:
            yield (_entry(record) async for record in records(chunks))

    async def obstacle(self, path: str) -> Entry | None:
        """The file, link or submodule that stands where the path needs a folder."""
        for parent in parents(path):
            entry = await self.entry(parent)
            if entry is None or entry.mode != FOLDER:
                return entry
        return None

    async def resolve(self, path: str) -> str | None:
        """Follows links. Returns None if they leave the repository or form a loop."""
        for _ in range(MAX_LINK_HOPS):
            link = await self.entry(path) or await self.obstacle(path)
            if link is None or link.mode != LINK:
                return path
            if (following := await self.follow_link(link, path)) is None:
                break
            path = following
        return None

    async def follow_link(self, link: Entry, path: str) -> str | None:
        """Follows this one link in the path. Returns None if that leaves the repository."""
        target, _ = await self.git.run_limited("cat-file", "blob", link.sha, limit=4096)
        beside = posixpath.join(posixpath.dirname(link.path), decode_path(target.split(b"\0")[0]))
        path = posixpath.normpath(beside + path.removeprefix(link.path))
        if path.split("/")[0] in ("", ".."):
            return None
        return "" if path == "." else path

    async def content(self, entry: Entry) -> bytes:
        return await self.git.run("cat-file", "blob", entry.sha)

    async def changes_to(self, other: "Tree") -> list[TreeChange]:
        raw = await self.git.run("diff-tree", "-r", "-z", "--no-renames", self.sha, other.sha)
        fields = raw.split(b"\0")[:-1]
        return [_change(*pair) for pair in zip(fields[::2], fields[1::2], strict=True)]

    async def patch_to(self, other: "Tree", path: str = "") -> str:
        arguments = ("-p", "-M", self.sha, other.sha, "--", path or ".")
        patch, cut = await self.git.run_limited("diff-tree", *arguments, limit=MAX_DIFF_BYTES)
        text = await asyncio.to_thread(escaped, patch)
        return f"{text}\n[The diff is cut at {MAX_DIFF_BYTES:,} bytes.]" if cut else text

    async def tree_sha(self) -> str:
        return (await self.git.run("rev-parse", f"{self.sha}^{{tree}}")).decode().strip()

    async def with_edits(self, edits: Mapping[str, Edit]) -> "Tree":
        """This commit with the edits applied, as a local commit that no ref names."""
        if not edits:
            return self
        key = await asyncio.to_thread(fingerprint, edits)
        if cached := self.cached(key):
            return cached
        script = b"".join(_import_script(self.sha, edits))
        # The lock stops the clean-up after a failed fetch from deleting this import's files.
        async with locked(self.git.folder / "objects", fcntl.LOCK_SH):
            printed = await self.git.run("fast-import", "--quiet", "--done", stdin=script)
        return self.cache(key, printed.decode().strip())

    def cached(self, key: str) -> "Tree | None":
        """The tree that was derived from this one under `key`, if there is one."""
        file = self._cache_file(key)
        sha = file.read_text() if file.exists() else ""
        # Another process may be in the middle of writing the file.
        return Tree(self.git, sha) if len(sha) == len(EMPTY) else None

    def cache(self, key: str, sha: str) -> "Tree":
        self._cache_file(key).write_text(sha)
        return Tree(self.git, sha)

    def _cache_file(self, key: str) -> Path:
        return self.git.folder / "snapshots" / f"{self.sha}-{key}"

    async def as_commit(self, *parent_commits: str) -> str:
        """Commits the same files locally with other parents. The result is reproducible."""
        identity = {
            f"GIT_{role}_{field}": value
            for role in ("AUTHOR", "COMMITTER")
            for field, value in (("NAME", "repocrew"), ("EMAIL", ""), ("DATE", "@0 +0000"))
        }
        history = (word for parent in parent_commits for word in ("-p", parent))
        sha = await self.git.run(
            "commit-tree", *history, "-m", "local", f"{self.sha}^{{tree}}", env=identity
        )
        return sha.decode().strip()


async def contents(git: Git, blobs: Sequence[str]) -> dict[str, bytes]:
    """Reads many blobs by SHA with a single git process."""
    batch = await git.run("cat-file", "--batch", stdin="\n".join(blobs).encode())
    found, position = {}, 0
    for sha in blobs:
        start = batch.index(b"\n", position) + 1
        facts = batch[position:start].split()
        if facts[-1] == b"missing":
            raise GitError("cat-file", f"bad object {sha}")
        size = int(facts[-1])
        found[sha] = batch[start : start + size]
        position = start + size + 1
    return found


def decode_path(path: bytes) -> str:
    return path.decode(errors="surrogateescape")


def encode_path(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def _entry(record: bytes) -> Entry:
    facts, _, path = decode_path(record).partition("\t")
    mode, _, sha, *size = facts.split()
    return Entry(path, mode, sha, int(size[0]) if size and size[0].isdigit() else 0)


def _change(facts: bytes, path: bytes) -> TreeChange:
    old_mode, mode, _, sha, status = facts.decode().removeprefix(":").split()
    return TreeChange(
        decode_path(path), None if status == "A" else old_mode, None if status == "D" else mode, sha
    )


def _import_script(parent: str, edits: Mapping[str, Edit]) -> Iterable[bytes]:
    """Input for `git fast-import`, which rewrites only the folders that the edits touch."""
    yield b"commit refs/snapshot\nmark :1\ncommitter repocrew <> 0 +0000\ndata 0\n"
    if parent != EMPTY:
        yield f"from {parent}\n".encode()
    # Deletions come first, since a folder may take a deleted file's name, or the reverse.
    for path, edit in sorted(edits.items(), key=lambda item: item[1].content is not None):
        if edit.content is None:
            yield b"D %s\n" % _quoted(path)
        else:
            yield b"M %s inline %s\n" % (edit.mode.encode(), _quoted(path))
            yield from (b"data %d\n" % len(edit.content), edit.content, b"\n")
    yield b"\nget-mark :1\nreset refs/snapshot\n\ndone\n"


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(_ESCAPES.get(byte) or bytes([byte]) for byte in encode_path(path))
