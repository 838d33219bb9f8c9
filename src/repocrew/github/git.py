"""Branches, commits, trees and blobs, through the API."""

import asyncio
import base64
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AliasPath, BeforeValidator, Field

from repocrew.github.client import PAGE_SIZE, Query, without_none
from repocrew.github.errors import BranchExists, NotFastForward, NotFound, Refused
from repocrew.github.http import ApiRequest
from repocrew.github.models import ApiModel, Text
from repocrew.github.resource import Resource
from repocrew.github.urls import segment, segments

SHA_MEDIA_TYPE = "application/vnd.github.sha"
EMPTY_REPOSITORY = 409
MAX_HISTORY_PAGES = 30

Sha = Annotated[str, BeforeValidator(lambda link: link["sha"] if isinstance(link, dict) else link)]
"""GitHub links to an object as `{"sha": …, "url": …}`."""


class Branch(ApiModel):
    name: str
    sha: Sha = Field(validation_alias="commit")
    protected: bool
    """Also true for a branch that a ruleset covers, however little the ruleset forbids."""
    has_protection_rule: bool = Field(True, validation_alias=AliasPath("protection", "enabled"))


class GitTreeEntry(ApiModel):
    path: str
    mode: str
    type: Literal["blob", "tree", "commit"]
    sha: str
    size: int | None = None


class GitTree(ApiModel):
    sha: str
    entries: tuple[GitTreeEntry, ...] = Field(validation_alias="tree")
    truncated: bool


class TreeEdit(ApiModel):
    """Puts a blob (`sha`) or UTF-8 text (`content`) at a path. With neither, deletes the file."""

    path: str
    mode: str = "100644"
    sha: str | None = None
    content: str | None = None

    def fields(self) -> dict[str, str | None]:
        source = {"sha": self.sha} if self.content is None else {"content": self.content}
        kind = {"160000": "commit", "040000": "tree"}.get(self.mode, "blob")
        return {"path": self.path, "mode": self.mode, "type": kind, **source}


class Commit(ApiModel):
    sha: str
    tree: Sha
    parents: tuple[Sha, ...]
    message: str
    verified: bool = Field(False, validation_alias=AliasPath("verification", "verified"))


class CommitSummary(ApiModel):
    sha: str
    message: str = Field(validation_alias=AliasPath("commit", "message"))
    author_name: Text = Field("", validation_alias=AliasPath("commit", "author", "name"))
    author_login: str = Field("", validation_alias=AliasPath("author", "login"))
    """Empty if the author's address belongs to no account."""
    date: datetime | None = Field(None, validation_alias=AliasPath("commit", "author", "date"))


class DiffEntry(ApiModel):
    filename: str
    status: str
    additions: int
    deletions: int
    previous_filename: str | None = None
    sha: str | None = None
    """The SHA of the file's blob."""
    patch: str | None = None
    """Missing for a binary or very large file, and for a plain rename."""


class Comparison(ApiModel):
    status: Literal["identical", "ahead", "behind", "diverged"]
    """Where the head stands in relation to the base."""
    merge_base: Sha = Field(validation_alias="merge_base_commit")
    files: tuple[DiffEntry, ...] = ()
    """The first 300 files that differ between the merge base and the head."""


class _Blob(ApiModel):
    content: str


class _Ancestor(ApiModel):
    sha: str
    parents: tuple[Sha, ...]


class _ObjectId(ApiModel):
    sha: str


class GitData(Resource):
    async def head(self, branch: str) -> str | None:
        """Returns the branch's commit, or None. An unchanged branch costs no quota."""
        try:
            # Without `heads/`, GitHub might pick a tag of the same name.
            url = self._api.url(f"/commits/heads/{segments(branch)}")
            request = ApiRequest("GET", url, accept=SHA_MEDIA_TYPE, conditional=True)
            response = await self._api.send(request)
        except (NotFound, Refused) as error:
            if error.status in (404, EMPTY_REPOSITORY, 422):
                return None
            raise
        # A server that ignores the media type sends the whole commit as JSON.
        text = response.text.strip()
        return response.parse(_ObjectId).sha if text.startswith("{") else text

    async def branch(self, name: str) -> Branch:
        return await self._api.get(f"/branches/{segments(name)}", Branch)

    async def tree(self, sha: str, *, recursive: bool = False) -> GitTree:
        """`sha` may name a tree or a commit."""
        query = {"recursive": 1 if recursive else None}
        return await self._api.get(f"/git/trees/{segment(sha)}", GitTree, query, conditional=False)

    async def blob(self, sha: str) -> bytes:
        blob = await self._api.get(f"/git/blobs/{segment(sha)}", _Blob, conditional=False)
        return base64.b64decode(blob.content)

    async def commit(self, sha: str) -> Commit:
        return await self._api.get(f"/git/commits/{segment(sha)}", Commit)

    async def commits(
        self, ref: str | None = None, *, path: str | None = None, limit: int = 30
    ) -> list[CommitSummary]:
        """Returns the newest commits of `ref` or the default branch, 100 at most."""
        query = {"sha": ref, "path": path, "per_page": limit}
        try:
            return await self._api.get("/commits", list[CommitSummary], query)
        except Refused as error:
            if error.status == EMPTY_REPOSITORY:
                return []
            raise

    async def compare(self, base: str, head: str) -> Comparison:
        path = f"/compare/{segments(base)}...{segments(head)}"
        # The page size limits only the commits, which are not used.
        return await self._api.get(path, Comparison, {"per_page": 1}, conditional=False)

    async def compare_if_possible(self, base: str, head: str) -> Comparison | None:
        """Returns None if a commit is gone, the two are unrelated, or the diff is too large."""
        try:
            return await self.compare(base, head)
        except (NotFound, Refused) as error:
            if error.status in (401, 403):
                raise
            return None

    async def merge_base(self, one: str, other: str) -> str:
        """Raises `NotFound` if a commit is gone, or the two have no history in common."""
        try:
            return (await self.compare(one, other)).merge_base
        except (NotFound, Refused) as error:
            if error.status in (401, 403) or "No common ancestor" in error.message:
                raise
        return await self._merge_base_from_histories(one, other)

    async def _merge_base_from_histories(self, one: str, other: str) -> str:
        """GitHub refuses to compare a very large change, but still lists its commits."""
        ours: list[_Ancestor] = []
        theirs: set[str] = set()
        for page in range(1, MAX_HISTORY_PAGES + 1):
            pages = await asyncio.gather(self._history(one, page), self._history(other, page))
            ours += pages[0]
            theirs.update(each.sha for each in pages[1])
            if common := [each for each in ours if each.sha in theirs]:
                # The listing goes by date, so it can name a parent before its child.
                older = {parent for each in common for parent in each.parents}
                return next(each.sha for each in common if each.sha not in older)
            if not any(pages):
                raise NotFound(404, f"{one[:7]} and {other[:7]} have no history in common")
        problem = f"their last {MAX_HISTORY_PAGES * PAGE_SIZE:,} commits have none in common"
        raise Refused(422, f"GitHub cannot compare {one[:7]} with {other[:7]}, and {problem}")

    async def _history(self, sha: str, page: int) -> list[_Ancestor]:
        query: Query = {"sha": sha, "per_page": PAGE_SIZE, "page": page}
        return await self._api.get("/commits", list[_Ancestor], query)

    async def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        """Takes full SHAs. A commit is its own ancestor. An unknown commit gives False."""
        if ancestor == descendant:
            return True
        try:
            return await self.merge_base(ancestor, descendant) == ancestor
        except NotFound:  # A commit is unknown, or the histories are unrelated.
            return False

    async def create_blob(self, content: bytes) -> str:
        fields = {"content": base64.b64encode(content).decode(), "encoding": "base64"}
        return (await self._api.write("POST", "/git/blobs", fields)).parse(_ObjectId).sha

    async def create_tree(self, base_tree: str | None, edits: Sequence[TreeEdit]) -> str:
        fields = without_none(base_tree=base_tree, tree=[edit.fields() for edit in edits])
        return (await self._api.write("POST", "/git/trees", fields)).parse(_ObjectId).sha

    async def create_commit(self, message: str, tree: str, parents: Sequence[str]) -> Commit:
        """No author is sent, because GitHub signs only commits without one."""
        fields = {"message": message, "tree": tree, "parents": parents}
        return (await self._api.write("POST", "/git/commits", fields)).parse(Commit)

    async def create_branch(self, branch: str, sha: str) -> None:
        """Safe to repeat: it succeeds if the branch is already at `sha`."""
        try:
            await self._api.write("POST", "/git/refs", {"ref": f"refs/heads/{branch}", "sha": sha})
        except Refused as error:
            if error.status != 422 or (head := await self.head(branch)) is None:
                raise
            if head != sha:
                raise BranchExists(error.status, f"{branch} already exists, at {head}") from error

    async def delete_branch(self, branch: str) -> None:
        """Safe to repeat: it succeeds if the branch is already gone."""
        try:
            await self._api.write("DELETE", f"/git/refs/heads/{segments(branch)}")
        except (NotFound, Refused):
            if await self.head(branch) is not None:
                raise

    async def fast_forward(self, branch: str, sha: str) -> None:
        """Safe to repeat: it succeeds if the branch already contains `sha`."""
        path = f"/git/refs/heads/{segments(branch)}"
        try:
            await self._api.write("PATCH", path, {"sha": sha, "force": False})
        except Refused as error:
            if not re.search("not a fast.forward", error.message, re.IGNORECASE):
                raise
            head = await self.head(branch)
            if head is None or not await self.is_ancestor(sha, head):
                raise NotFastForward(error.status, error.message) from error
