"""What a commit changed, and which commit last changed each line of a file."""

from datetime import datetime

from pydantic import AliasPath, Field

from repocrew.github.git import CommitSummary, DiffEntry, Sha
from repocrew.github.models import ApiModel, Text
from repocrew.github.resource import Resource
from repocrew.github.urls import segment

_BLAME = """
query($owner: String!, $name: String!, $commit: GitObjectID!, $path: String!) {
  repository(owner: $owner, name: $name) {
    object(oid: $commit) {
      ... on Commit {
        blame(path: $path) {
          ranges {
            startingLine endingLine
            commit { oid messageHeadline authoredDate author { name } }
          }
        }
      }
    }
  }
}"""


class CommitDetails(CommitSummary):
    parents: tuple[Sha, ...]
    files: tuple[DiffEntry, ...] = ()
    """The first 300 files that differ from the first parent."""


class BlameRange(ApiModel):
    start_line: int = Field(validation_alias="startingLine")
    end_line: int = Field(validation_alias="endingLine")
    sha: str = Field(validation_alias=AliasPath("commit", "oid"))
    subject: str = Field(validation_alias=AliasPath("commit", "messageHeadline"))
    date: datetime = Field(validation_alias=AliasPath("commit", "authoredDate"))
    author_name: Text = Field("", validation_alias=AliasPath("commit", "author", "name"))


class _Blame(ApiModel):
    ranges: list[BlameRange] = Field(
        validation_alias=AliasPath("data", "repository", "object", "blame", "ranges")
    )


class CommitLog(Resource):
    async def commit(self, sha: str) -> CommitDetails:
        return await self._api.get(f"/commits/{segment(sha)}", CommitDetails, conditional=False)

    async def blame(self, commit: str, path: str) -> list[BlameRange]:
        """Uses GraphQL, since the REST API has no blame."""
        owner, _, name = self._context.full_name.partition("/")
        response = await self._api.graphql(_BLAME, owner=owner, name=name, commit=commit, path=path)
        return response.parse(_Blame).ranges
