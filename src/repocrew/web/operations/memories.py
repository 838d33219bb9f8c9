"""The notes and lessons that agents keep, which admins may read and erase."""

from datetime import datetime

from repocrew.sessions.transcripts.note_erasure import erase_from_transcripts
from repocrew.store import listings, memories
from repocrew.store.paging import Paging
from repocrew.store.scopes import SYSTEM
from repocrew.web.operations.errors import Missing, validating
from repocrew.web.operations.models import HandleFilter, ListQuery, Page, View
from repocrew.web.operations.viewer import Viewer


class MemoryQuery(ListQuery, frozen=True):
    agent: HandleFilter | None = None


class MemoryView(View, frozen=True):
    id: str
    repository: str
    agent: str
    memory: str
    """`project`, `user` or `local` for a note; `lesson` for what a writer taught a reviewer."""
    subject: str
    """The person for `user` and `lesson`, the item's number for `local`."""
    text: str
    created_at: datetime
    paths: list[str]
    """Where a lesson applies, such as `src/cart/*.py`. Empty is everywhere."""
    url: str | None
    """The review thread in which a lesson was taught."""


class MemoryPage(Page, frozen=True):
    memories: list[MemoryView]


async def page(viewer: Viewer, query: MemoryQuery) -> MemoryPage:
    """Newest first."""
    scopes = await viewer.listed_scopes(query.scope, "admin")
    with validating():
        rows, cursor = await viewer.db.read(listings.memories_in, scopes, query, agent=query.agent)
    views = [
        MemoryView(**row._asdict() | {"memory": row.scope, "paths": row.paths or []})
        for row in rows
    ]
    return MemoryPage(memories=views, next=cursor)


async def erase(viewer: Viewer, memory_id: str) -> None:
    missing = "There is no such memory."
    rows, _ = await viewer.db.read(listings.memories_in, [SYSTEM], Paging(), id=memory_id)
    if not rows:
        raise Missing(missing)
    await viewer.stored_scope(f"repo:{rows[0].repository_id}", "admin", missing)
    await erase_from_transcripts(viewer.db, rows[0].repository_id, rows[0].text)
    await viewer.db.write(memories.erase, memory_id)
