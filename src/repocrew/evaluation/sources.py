"""Gets each case's repository: a folder is read in place, and a URL is cloned once."""

import asyncio
import re
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from repocrew.evaluation import EvaluationError
from repocrew.evaluation.cases import Case
from repocrew.playground.git import LocalGit, users_git
from repocrew.playground.replay import clone_history, fetch_commits
from repocrew.text.digest import digest

# Like git, this takes `scheme://…` and SSH's `host:path` for URLs, and the rest for paths.
_URL = re.compile(r"[^/\\]{2,}:")


class CaseSources:
    def __init__(self, cases: Iterable[Case], cases_folder: Path, clones_folder: Path) -> None:
        self._uses_left = Counter(case.repo for case in cases)
        self._cases_folder = cases_folder
        self._clones_folder = clones_folder
        self._locks = {repo: asyncio.Lock() for repo in self._uses_left}

    @asynccontextmanager
    async def open(self, case: Case) -> AsyncIterator[LocalGit]:
        """A clone serves one case at a time, and is removed after its last."""
        repo = case.repo
        if not _URL.match(repo):
            yield await asyncio.to_thread(self._local, repo)
            return
        clone = self._clones_folder / f"{digest(repo)}.git"
        async with self._locks[repo]:
            try:
                if not await asyncio.to_thread(clone.exists):
                    await asyncio.to_thread(clone_history, repo, clone)
                await asyncio.to_thread(fetch_commits, users_git(clone), case.base, case.head)
                yield users_git(clone)
            finally:
                self._uses_left[repo] -= 1
                if not self._uses_left[repo]:
                    await asyncio.to_thread(shutil.rmtree, clone, ignore_errors=True)

    def _local(self, repo: str) -> LocalGit:
        for start in (self._cases_folder, Path()):
            folder = start / Path(repo).expanduser()
            if folder.is_dir() and users_git(folder).line_or_none("rev-parse", "--git-dir"):
                return users_git(folder)
        raise EvaluationError(f"There is no git repository at {repo}.")
