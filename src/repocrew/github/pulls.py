"""Pull requests and the files they change."""

import asyncio
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Literal

from cachetools import LRUCache
from pydantic import AliasPath, Field
from tenacity import retry_if_exception, stop_after_attempt, wait_exponential

from repocrew.github.client import PAGE_SIZE, without_none
from repocrew.github.errors import HeadMoved, NotFound, Refused
from repocrew.github.git import CommitSummary, DiffEntry, GitData
from repocrew.github.issues import IssueOrPull, State
from repocrew.github.markers import Intent, with_marker
from repocrew.github.memo import Memo
from repocrew.github.models import ApiModel
from repocrew.github.resource import RepoContext, Resource

MAX_COMPARED_FILES = 300
MAX_LISTED_FILES = 3000
CHANGES_CACHE_BYTES = 64 * 2**20
FILE_OVERHEAD_BYTES = 1024
_BRANCH_NOT_VISIBLE = re.compile(
    r"head invalid|head (sha|ref)|no commits between|not all refs are readable", re.IGNORECASE
)


class Tip(ApiModel):
    """The head or the base of a pull request."""

    ref: str
    sha: str
    repository_id: int | None = Field(None, validation_alias=AliasPath("repo", "id"))
    """None if the fork was deleted."""


class PullRequest(IssueOrPull):
    head: Tip
    base: Tip
    draft: bool = False
    merged_at: datetime | None = None
    changed_files: int | None = None
    """None in listings, which leave it out."""

    @property
    def from_fork(self) -> bool:
        return self.head.repository_id != self.base.repository_id


@dataclass(frozen=True)
class Changes:
    files: tuple[DiffEntry, ...]
    incomplete: bool
    """True if there are more files than GitHub lists."""
    merge_base: str | None
    """None unless one comparison gave all the files."""

    def size(self) -> int:
        patches = sum(len(file.patch or "") for file in self.files)
        return patches + FILE_OVERHEAD_BYTES * (len(self.files) + 1)


ChangesCache = Memo[tuple[int, str, str], Changes]


def changes_cache() -> ChangesCache:
    return Memo(LRUCache(CHANGES_CACHE_BYTES, getsizeof=Changes.size))


def _branch_may_lag(error: BaseException) -> bool:
    """For a few seconds after a push, GitHub may not see the new branch or its commits."""
    if not isinstance(error, Refused | NotFound) or error.write_may_exist:
        return False
    return error.status == 404 or bool(_BRANCH_NOT_VISIBLE.search(error.message))


class Pulls(Resource):
    def __init__(self, context: RepoContext, changes: ChangesCache) -> None:
        super().__init__(context)
        self._changes = changes

    async def get(self, number: int) -> PullRequest:
        return await self._api.get(f"/pulls/{number}", PullRequest)

    async def open_numbers(self) -> set[int]:
        pulls = self._api.paginate("/pulls", PullRequest, {"state": "open"})
        return {pull.number async for pull in pulls}

    async def for_branch(
        self, branch: str, state: State | Literal["all"] = "open"
    ) -> list[PullRequest]:
        """Returns the pull requests from this branch of this repository, newest first."""
        owner = (await self._current_name()).partition("/")[0]
        query = {"head": f"{owner}:{branch}", "state": state}
        pulls = await self._api.get_all("/pulls", PullRequest, query)
        wanted = (branch, self._context.repository_id)
        return [pull for pull in pulls if (pull.head.ref, pull.head.repository_id) == wanted]

    async def create(
        self, title: str, body: str, intent: Intent, *, head: str, base: str
    ) -> PullRequest:
        """Opens a pull request, or returns the one that the App has open for these branches."""

        async def find() -> PullRequest | None:
            bot = (await self._context.identity()).bot_login
            for pull in await self.for_branch(head, "all"):
                is_own_and_open = pull.author.login == bot and pull.state == "open"
                if (is_own_and_open and pull.base.ref == base) or pull.marker(bot) == intent.marker:
                    return pull
            return None

        body = with_marker(body, intent.marker)
        fields = {"title": title, "body": body, "head": head, "base": base}

        async def send() -> PullRequest:
            try:
                return await self._api.write_once(
                    "POST", "/pulls", fields, PullRequest, find=find, intent=intent
                )
            except Refused as error:
                if error.status == 422 and (existing := await find()):
                    return existing
                raise

        retrying = self._api.http.retry_policy.retrying(
            retry=retry_if_exception(_branch_may_lag),
            stop=stop_after_attempt(5),
            wait=wait_exponential(),
        )
        return await retrying(send)

    async def update(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        state: State | None = None,
    ) -> None:
        """Changes only what is given. To keep a marker, pass the body through `with_marker`."""
        fields = without_none(title=title, body=body, state=state)
        await self._api.write("PATCH", f"/pulls/{number}", fields)

    async def commits(self, number: int) -> list[CommitSummary]:
        """Oldest first; GitHub lists 250 at most."""
        return await self._api.get_all(f"/pulls/{number}/commits", CommitSummary)

    async def request_reviewers(self, number: int, reviewers: Sequence[str]) -> None:
        """Each reviewer is a login or `org/team`."""
        fields = {
            "reviewers": [name for name in reviewers if "/" not in name],
            "team_reviewers": [name.partition("/")[2] for name in reviewers if "/" in name],
        }
        await self._api.write("POST", f"/pulls/{number}/requested_reviewers", fields)

    async def changes(
        self, number: int, base_sha: str, head_sha: str, changed_files: int | None
    ) -> Changes:
        """Returns the files as they were at these commits, whatever has been pushed since.

        GitHub lists a large change only for the current head, so this may raise `HeadMoved`.
        """
        return await self._changes.get(
            (self._context.repository_id, base_sha, head_sha),
            lambda: self._fetch_changes(number, base_sha, head_sha, changed_files or 0),
        )

    async def _fetch_changes(self, number: int, base: str, head: str, count: int) -> Changes:
        if count <= MAX_COMPARED_FILES:
            comparison = await GitData(self._context).compare_if_possible(base, head)
            # A full list may have been cut off, unless the pull request has just that many files.
            if comparison and (
                len(comparison.files) < MAX_COMPARED_FILES or count == MAX_COMPARED_FILES
            ):
                return Changes(comparison.files, incomplete=False, merge_base=comparison.merge_base)
            count = await self._file_count_at(number, head)
        last_page = math.ceil(min(count, MAX_LISTED_FILES) / PAGE_SIZE)
        pages = await asyncio.gather(*(self._files(number, p + 1) for p in range(last_page)))
        files = tuple(chain.from_iterable(pages))
        incomplete = len(files) < await self._file_count_at(number, head)
        return Changes(files, incomplete, merge_base=None)

    async def _files(self, number: int, page: int) -> list[DiffEntry]:
        query = {"per_page": PAGE_SIZE, "page": page}
        path = f"/pulls/{number}/files"
        return await self._api.get(path, list[DiffEntry], query, conditional=False)

    async def _file_count_at(self, number: int, head: str) -> int:
        pull = await self.get(number)
        if pull.head.sha != head:
            raise HeadMoved(409, f"#{number} has moved from {head[:7]} to {pull.head.sha[:7]}")
        return pull.changed_files or 0
