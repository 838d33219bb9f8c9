"""When each scheduled agent runs next, and how its last runs went."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.agents.cron import Timetable
from repocrew.store import checkpoints, repositories
from repocrew.store.tables import schedules

MAX_FAILURES = 5


class Schedule(BaseModel, frozen=True):
    repository_id: int
    agent: str
    lines: tuple[str, ...]
    timezone: str
    version: str
    next_run_at: datetime
    last_run_at: datetime | None = None
    failures: int = 0
    last_session_id: int = 0

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.lines, self.timezone)

    @property
    def is_stopped(self) -> bool:
        return self.failures >= MAX_FAILURES


def _one(repository_id: int, agent: str) -> sa.ColumnElement[bool]:
    return sa.and_(schedules.c.repository_id == repository_id, schedules.c.agent == agent)


def of_repository(db: sa.Connection, repository_id: int) -> dict[str, Schedule]:
    rows = db.execute(schedules.select().where(schedules.c.repository_id == repository_id))
    return {row.agent: Schedule.model_validate(row._mapping) for row in rows}


def repositories_due(db: sa.Connection, moment: datetime) -> list[int]:
    query = sa.select(schedules.c.repository_id).where(schedules.c.next_run_at <= moment)
    return list(dict.fromkeys(db.scalars(query)))


def update(db: sa.Connection, /, repository_id: int, agent: str, **values: Any) -> None:
    db.execute(schedules.update().where(_one(repository_id, agent)).values(values))


def _read_checkpoint(repository_id: int) -> str:
    return f"schedules of {repository_id}"


def never_read(db: sa.Connection, repository_ids: Collection[int]) -> set[int]:
    return {each for each in repository_ids if not checkpoints.get(db, _read_checkpoint(each))}


def replace(
    db: sa.Connection, repository_id: int, wanted: Sequence[Schedule], read_at: datetime
) -> None:
    """Store the schedules that were read at `read_at`, unless a later reading is stored."""
    repositories.lock(db, repository_id)
    checkpoint = _read_checkpoint(repository_id)
    if checkpoints.setdefault(db, checkpoint, read_at) > read_at:
        return
    checkpoints.put(db, checkpoint, read_at)
    stored = of_repository(db, repository_id)
    for new in wanted:
        if (old := stored.pop(new.agent, None)) is None:
            db.execute(schedules.insert(), new.model_dump())
        elif old.timetable != new.timetable or old.version != new.version:
            changed = {"version", "failures"}
            if old.timetable != new.timetable:
                changed |= {"lines", "timezone", "next_run_at"}
            update(db, repository_id, new.agent, **new.model_dump(include=changed))
    for agent in stored:
        db.execute(schedules.delete().where(_one(repository_id, agent)))


def remove(db: sa.Connection, repository_ids: Collection[int]) -> None:
    db.execute(schedules.delete().where(schedules.c.repository_id.in_(repository_ids)))


def count_run(
    db: sa.Connection, repository_id: int, agent: str, session_id: int, *, failed: bool
) -> bool:
    """Count a session's end, once. Return whether that session stopped the schedule."""
    change = schedules.update().where(
        _one(repository_id, agent), schedules.c.last_session_id < session_id
    )
    failures = schedules.c.failures + 1 if failed else 0
    db.execute(change.values(failures=failures, last_session_id=session_id))
    found = of_repository(db, repository_id).get(agent)
    return bool(found and (found.failures, found.last_session_id) == (MAX_FAILURES, session_id))
