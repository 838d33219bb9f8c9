"""Releases, and the commits between them."""

from datetime import datetime

from repocrew.github.git import CommitSummary
from repocrew.github.models import ApiModel
from repocrew.github.resource import Resource
from repocrew.github.urls import segments


class _Release(ApiModel):
    tag_name: str
    prerelease: bool = False
    published_at: datetime | None = None
    id: int


class Releases(Resource):
    async def before(self, tag: str) -> str | None:
        """The tag of the release published before this one. A full release skips prereleases."""
        recent = await self._api.get("/releases", list[_Release], {"per_page": 100})
        ordered = sorted(
            (e for e in recent if e.published_at), key=lambda e: (e.published_at, e.id)
        )
        previous = previous_full = None
        for each in ordered:
            if each.tag_name == tag:
                return previous if each.prerelease else previous_full
            previous = each.tag_name
            previous_full = previous_full if each.prerelease else each.tag_name
        return previous_full

    async def commits_between(self, old_tag: str, new_tag: str) -> list[CommitSummary]:
        """Oldest first."""
        path = f"/compare/{segments(old_tag)}...{segments(new_tag)}"
        return await self._api.all(path, CommitSummary, key="commits")
