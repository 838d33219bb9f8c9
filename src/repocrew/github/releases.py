"""Releases, and the commits between them."""

from datetime import datetime

from repocrew.github.client import PAGE_SIZE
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
        recent = await self._api.get("/releases", list[_Release], {"per_page": PAGE_SIZE})
        published = [release for release in recent if release.published_at]
        previous = previous_full = None
        for release in sorted(published, key=lambda release: (release.published_at, release.id)):
            if release.tag_name == tag:
                return previous if release.prerelease else previous_full
            previous = release.tag_name
            if not release.prerelease:
                previous_full = release.tag_name
        return previous_full

    async def commits_between(self, old_tag: str, new_tag: str) -> list[CommitSummary]:
        """Oldest first."""
        # Without `tags/`, GitHub would compare a branch of the same name.
        path = f"/compare/tags/{segments(old_tag)}...tags/{segments(new_tag)}"
        return await self._api.get_all(path, CommitSummary, key="commits")
