"""A cache of git objects: one bare store for each repository, filled by shallow fetches."""

import asyncio
import fcntl
import os
import re
import shutil
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from repocrew.github import Unavailable
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import Git, GitError
from repocrew.workspace.locks import lock_file, locked, try_lock

Remote = Callable[[bool], Awaitable[tuple[str, Mapping[str, str]]]]
"""Returns the repository's URL and git's credentials for it. True asks for a new token."""

FETCH_SECONDS = 600
FETCH_ATTEMPTS = 3
# Each fetch adds a pack, and git slows down with many. Fetching again is cheaper than repacking.
MAX_PACKS = 200

_SHA = re.compile(r"[0-9a-f]{40}")
_DAMAGE = re.compile(r"is (corrupt|empty)|bad (object|file)|unable to read|not a tree object")
_OUTAGE = re.compile(
    r"returned error: (5\d\d|408|429)|could not read Username|Authentication failed|Empty reply"
    r"|RPC failed|early EOF|hung up|Failed to connect|Could not resolve|Connection reset"
    r"|Recv failure|timed out|too slow|transfer closed|unexpected disconnect|CONNECT tunnel failed"
    r"|gnutls_handshake|GnuTLS recv error|SSL_ERROR_SYSCALL|SSL_read"
)
_NETWORK_VARIABLES = (
    *("https_proxy", "HTTPS_PROXY", "http_proxy", "no_proxy", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO"),
)


class FetchUnavailable(Unavailable):
    """GitHub's git service is down, which it can be while its API is up."""


@dataclass(frozen=True)
class ObjectStores:
    """Every repository's store, under one folder that several processes may share."""

    root: Path
    max_bytes: int = 10 << 30
    max_idle: timedelta = timedelta(days=7)

    def open(self, repository_id: int, remote: Remote) -> "ObjectStore":
        return ObjectStore(self.root.absolute() / f"{repository_id}.git", remote)

    async def sweep(self) -> None:
        """Removes idle stores, and the least recently used past the limit. Those in use stay."""
        await asyncio.to_thread(self._sweep)

    def remove_leftovers(self) -> None:
        """Frees the space that interrupted fetches and evictions hold, even on a full disk."""
        for leftover in self.root.glob("*.trash"):
            shutil.rmtree(leftover, ignore_errors=True)
        for folder in self.root.glob("*.git"):
            with lock_file(folder.with_suffix(".fetch")) as lock:
                if try_lock(lock, fcntl.LOCK_EX):
                    _remove_partial_packs(folder)

    def _sweep(self) -> None:
        self.remove_leftovers()
        stores = [(_last_use(folder), _size(folder), folder) for folder in self.root.glob("*.git")]
        total = sum(size for _, size, _ in stores)
        oldest_kept = time.time() - self.max_idle.total_seconds()
        for last_use, size, folder in sorted(stores):
            packs = len(list(folder.glob("objects/pack/*.pack")))
            should_go = total > self.max_bytes or last_use < oldest_kept or packs > MAX_PACKS
            if should_go and _evict(folder):
                total -= size


@dataclass(frozen=True)
class ObjectStore:
    """One repository's store."""

    folder: Path
    remote: Remote

    @asynccontextmanager
    async def holding(self, *commits: str | None) -> AsyncIterator[Git]:
        """Fetches these commits if need be, and keeps the store from being evicted meanwhile."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            async with locked(self.folder.with_suffix(".use"), fcntl.LOCK_SH) as use:
                os.utime(use)
                await self._fetch_missing([commit for commit in commits if commit])
                yield Git(self.folder)
        except GitError as error:
            if not _DAMAGE.search(error.stderr):
                raise
            await asyncio.to_thread(_evict, self.folder)
            raise WorkspaceError("The copy of the repository was damaged. Try again.") from error

    async def _fetch_missing(self, commits: list[str]) -> None:
        if invalid := [commit for commit in commits if not _SHA.fullmatch(commit)]:
            raise WorkspaceError(f"{invalid[0]!r} is not a full commit SHA.")
        if (self.folder / "HEAD").exists() and not self._missing(commits):
            return
        async with self.fetching() as lock:
            await asyncio.to_thread(_create, self.folder)
            if missing := self._missing(commits):
                refspecs = [f"{sha}:refs/commits/{sha}" for sha in missing]
                await self.fetch(["--depth=1", "--no-tags"], refspecs, lock)

    def has(self, commit: str) -> bool:
        """Whether `holding` the commit would need no fetch."""
        return not self._missing([commit])

    def _missing(self, commits: list[str]) -> list[str]:
        # git writes the ref last, so the ref proves that the fetch finished.
        return sorted({sha for sha in commits if not (self.folder / "refs/commits" / sha).exists()})

    def fetching(self) -> AbstractAsyncContextManager[int]:
        """The lock that `fetch` needs. One process fetches into a store at a time."""
        return locked(self.folder.with_suffix(".fetch"), fcntl.LOCK_EX)

    async def remote_has_tags(self) -> bool:
        url, env = await self._connection(renew=False)
        return bool(await Git(self.folder).run("ls-remote", "--tags", "--", url, env=env))

    async def fetch(self, options: Sequence[str], refspecs: Sequence[str], lock: int) -> None:
        attempts = AsyncRetrying(
            retry=retry_if_exception_type(GitError),
            stop=stop_after_attempt(FETCH_ATTEMPTS),
            wait=wait_exponential(multiplier=0.25),
            reraise=True,
        )
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                async for attempt in attempts:
                    with attempt:
                        is_retry = attempt.retry_state.attempt_number > 1
                        await self._fetch_once(options, refspecs, lock, renew=is_retry)
        except GitError as error:
            if _OUTAGE.search(error.stderr):
                # The model could not act on this, so the step is repeated instead.
                raise FetchUnavailable(0, str(error)) from error
            raise
        except TimeoutError:
            raise WorkspaceError(f"Fetching the code took over {FETCH_SECONDS} s.") from None

    async def _fetch_once(
        self, options: Sequence[str], refspecs: Sequence[str], lock: int, *, renew: bool
    ) -> None:
        await asyncio.to_thread(_clear_interrupted_fetch, self.folder)
        url, env = await self._connection(renew=renew)
        try:
            await Git(self.folder).run(
                *("fetch", "--quiet", *options, "--no-write-fetch-head"),
                *("--no-auto-maintenance", "--no-recurse-submodules", "--", url, *refspecs),
                env=env,
                pass_fds=[lock],  # A fetch that outlives a killed server still excludes others.
            )
        finally:
            _remove_partial_packs(self.folder)

    async def _connection(self, *, renew: bool) -> tuple[str, Mapping[str, str]]:
        """The repository's URL, and the environment in which git can reach it."""
        url, credentials = await self.remote(renew)
        network = {name: os.environ[name] for name in _NETWORK_VARIABLES if name in os.environ}
        stall = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
        return url, {**network, **stall, **credentials}


def _create(folder: Path) -> None:
    """Makes a minimal bare repository. HEAD is written last, so it shows that the rest exists."""
    if (folder / "HEAD").exists():
        return
    for part in ("objects", "refs/commits", "snapshots"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "config").write_text("[core]\nbare = true\n[fetch]\nunpackLimit = 1\n")
    (folder / "HEAD.new").write_text("ref: refs/heads/unborn\n")
    (folder / "HEAD.new").replace(folder / "HEAD")


def _clear_interrupted_fetch(folder: Path) -> None:
    for pattern in ("*.lock", "shallow_*", "refs/**/*.lock"):
        for leftover in folder.glob(pattern):
            leftover.unlink(missing_ok=True)


def _remove_partial_packs(folder: Path) -> None:
    """git leaves what it had received when a fetch fails. The caller holds the fetch lock."""
    # An import of pending edits uses such files too, so they are left alone while one runs.
    if not (leftovers := list(folder.glob("objects/pack/tmp_*"))):
        return
    with suppress(FileNotFoundError), lock_file(folder / "objects") as imports:
        if try_lock(imports, fcntl.LOCK_EX):
            for leftover in leftovers:
                leftover.unlink(missing_ok=True)


def _evict(folder: Path) -> bool:
    trash = folder.with_name(f"{uuid.uuid4().hex}.trash")
    with lock_file(folder.with_suffix(".use")) as use:
        if not try_lock(use, fcntl.LOCK_EX) or not folder.exists():
            return False
        folder.rename(trash)
    shutil.rmtree(trash, ignore_errors=True)
    return True


def _last_use(folder: Path) -> float:
    with lock_file(folder.with_suffix(".use")) as use:
        return os.fstat(use).st_mtime


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                total += Path(parent, name).stat().st_size
            except FileNotFoundError:  # One of git's temporary files.
                continue
    return total
