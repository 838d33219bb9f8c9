"""Agent files from GitHub's API, cached by SHA: nothing unchanged is fetched or parsed twice."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Mapping

from cachetools import LRUCache, cached

from repocrew import github
from repocrew.agents.files import (
    ROOTS,
    AgentFiles,
    TreeEntry,
    needed_paths,
    parse_file,
    read_agents,
)
from repocrew.agents.files.tree import FOLDER
from repocrew.github import Repo
from repocrew.github.memo import Memo

MIB = 2**20


class AgentFileCache:
    def __init__(self) -> None:
        self._commits: Memo[tuple[int, str, bool], AgentFiles] = Memo(LRUCache(512))
        # The key includes the repository, so that knowing a SHA gives no access to its content.
        self._trees: Memo[tuple[int, str, bool], github.GitTree] = Memo(
            LRUCache(50_000, getsizeof=lambda tree: len(tree.entries) + 1)
        )
        self._blobs: Memo[tuple[int, str], bytes] = Memo(
            LRUCache(32 * MIB, getsizeof=lambda blob: len(blob) + 200)
        )
        self._parse = cached(LRUCache(2048), lock=threading.Lock())(parse_file)

    async def at(
        self, repo: Repo, commit: str | None, app_slug: str, *, shared: bool = False
    ) -> AgentFiles:
        if commit is None:
            return AgentFiles()
        key = (repo.id, commit, shared)
        return await self._commits.get(key, lambda: self._read(repo, commit, app_slug, shared))

    async def _read(self, repo: Repo, commit: str, app_slug: str, shared: bool) -> AgentFiles:
        folders = _Folders()
        await self._list(repo, folders, "", commit)
        roots = [name for name, e in folders("").items() if e.mode == FOLDER and name in ROOTS]
        await asyncio.gather(*(self._list(repo, folders, r, folders.sha_of(r)) for r in roots))
        contents: dict[str, bytes] = {}
        while True:
            try:
                paths = await asyncio.to_thread(needed_paths, folders, contents, shared=shared)
            except _Unlisted as missing:  # A symlink points into a folder not yet listed.
                await self._list(repo, folders, missing.folder, folders.sha_of(missing.folder))
                continue
            if not paths:
                break
            blobs = await asyncio.gather(*(self._blob(repo, folders.sha_of(p)) for p in paths))
            contents.update(zip(paths, blobs, strict=True))
        return await asyncio.to_thread(
            read_agents, folders, contents, app_slug=app_slug, shared=shared, parse=self._parse
        )

    async def _list(self, repo: Repo, folders: "_Folders", folder: str, sha: str) -> None:
        # Never list the root recursively, since that cost grows with the whole repository.
        tree = await self._tree(repo, sha, recursive=bool(folder))
        if tree.truncated:
            tree = await self._tree(repo, sha, recursive=False)
        folders.add(folder, tree)

    async def _tree(self, repo: Repo, sha: str, *, recursive: bool) -> github.GitTree:
        key = (repo.id, sha, recursive)
        return await self._trees.get(key, lambda: repo.git.tree(sha, recursive=recursive))

    async def _blob(self, repo: Repo, sha: str) -> bytes:
        return await self._blobs.get((repo.id, sha), lambda: repo.git.blob(sha))


class _Unlisted(Exception):
    def __init__(self, folder: str) -> None:
        self.folder = folder


class _Folders:
    """The folders of a commit that have been listed so far."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, TreeEntry]] = defaultdict(dict)
        self._shas: dict[str, str] = {}

    def __call__(self, folder: str) -> Mapping[str, TreeEntry]:
        if folder not in self._folders:
            raise _Unlisted(folder)
        return self._folders[folder]

    def add(self, folder: str, tree: github.GitTree) -> None:
        self._folders.setdefault(folder, {})
        for entry in tree.entries:
            path = f"{folder}/{entry.path}".lstrip("/")
            parent, _, name = path.rpartition("/")
            self._folders[parent][name] = TreeEntry(entry.mode, entry.size or 0)
            self._shas[path] = entry.sha

    def sha_of(self, path: str) -> str:
        return self._shas[path]
