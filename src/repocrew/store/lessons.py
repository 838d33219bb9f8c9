"""What writers have taught a reviewer. Lessons are stored as memories, to be listed and erased."""

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.store.database import now, upsert
from repocrew.store.memories import NEWEST_FIRST, keep_newest
from repocrew.store.tables import lesson_sources, memories

SCOPE = "lesson"
MAX_LESSONS = 200


class Lesson(BaseModel, frozen=True):
    # A review thread teaches at most one lesson, so the id is derived from the thread.
    id: str
    repository_id: int
    agent: str
    # The login of the writer who taught the lesson.
    subject: str
    text: str
    # The lesson applies to these paths, or to all if there are none.
    paths: tuple[str, ...]
    url: str


def teach(db: sa.Connection, lesson: Lesson, reply_id: int) -> bool:
    """Stores the lesson if this feedback is newer than any that its thread has had.

    `reply_id` is 0 for a reaction. Feedback stays on GitHub and is read again with each review,
    so its record outlives the lesson: otherwise an erased lesson would come back.
    Returns whether the thread's lesson is stored now.
    """
    source = upsert(db, lesson_sources).values(lesson_id=lesson.id, reply_id=reply_id)
    if_newer = source.on_conflict_do_update(
        index_elements=["lesson_id"],
        set_={"reply_id": reply_id},
        where=lesson_sources.c.reply_id < reply_id,
    )
    this = memories.c.id == lesson.id
    if db.execute(if_newer.returning(lesson_sources.c.lesson_id)).first() is None:
        return db.scalar(sa.select(memories.c.id).where(this)) is not None
    db.execute(memories.delete().where(this))
    db.execute(memories.insert().values(**lesson.model_dump(), scope=SCOPE, created_at=now()))
    keep_newest(db, _of(lesson.repository_id, lesson.agent), MAX_LESSONS)
    return True


def read(db: sa.Connection, repository_id: int, agent: str) -> list[Lesson]:
    """Return an agent's lessons, newest first."""
    query = memories.select().where(_of(repository_id, agent)).order_by(*NEWEST_FIRST)
    return [Lesson.model_validate(row._mapping) for row in db.execute(query)]


def _of(repository_id: int, agent: str) -> sa.ColumnElement[bool]:
    return sa.and_(
        memories.c.repository_id == repository_id,
        memories.c.agent == agent,
        memories.c.scope == SCOPE,
    )
