"""What writers have taught a reviewer. Lessons are stored as memories, to be listed and erased."""

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.store.database import now, upsert
from repocrew.store.tables import lesson_sources, memories

SCOPE = "lesson"
MAX_LESSONS = 200

_NEWEST_FIRST = (memories.c.created_at.desc(), memories.c.id)


class Lesson(BaseModel, frozen=True):
    # One for each review thread.
    id: str
    repository_id: int
    agent: str
    # The writer who taught it.
    subject: str
    text: str
    # Empty if it holds everywhere.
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
    own = _of(lesson.repository_id, lesson.agent)
    kept = sa.select(memories.c.id).where(own).order_by(*_NEWEST_FIRST).limit(MAX_LESSONS)
    db.execute(memories.delete().where(own, memories.c.id.not_in(kept)))
    return True


def read(db: sa.Connection, repository_id: int, agent: str) -> list[Lesson]:
    """Newest first."""
    query = memories.select().where(_of(repository_id, agent)).order_by(*_NEWEST_FIRST)
    return [Lesson.model_validate(row._mapping) for row in db.execute(query)]


def _of(repository_id: int, agent: str) -> sa.ColumnElement[bool]:
    return sa.and_(
        memories.c.repository_id == repository_id,
        memories.c.agent == agent,
        memories.c.scope == SCOPE,
    )
