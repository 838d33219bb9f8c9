"""Queries on sessions."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from repocrew.agents.definition import AgentDefinition
from repocrew.store.database import now
from repocrew.store.models import LIVE, Origin, Progress, Session, State
from repocrew.store.scopes import repositories_in
from repocrew.store.tables import repositories, sessions

_REPOSITORY = [repositories.c[name] for name in repositories.c.keys() if name != "id"]  # noqa: SIM118
_WHOLE = sa.select(sessions, *_REPOSITORY).join(repositories).order_by(sessions.c.id)
_BY_ID = _WHOLE.where(sessions.c.id == sa.bindparam("id"))


def _session(row: sa.Row[*tuple[Any, ...]]) -> Session:
    fields = dict(row._mapping)
    return Session.model_validate({**fields, "repository": {**fields, "id": row.repository_id}})


def where(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Session]:
    return [_session(row) for row in db.execute(_WHOLE.where(*conditions))]


def find(db: sa.Connection, session_id: int) -> Session | None:
    row = db.execute(_BY_ID, {"id": session_id}).first()
    return _session(row) if row else None


def get(db: sa.Connection, session_id: int) -> Session:
    return _session(db.execute(_BY_ID, {"id": session_id}).one())


def add(
    db: sa.Connection,
    agent: AgentDefinition,
    origin: Origin,
    repository_limit: int,
    progress: Progress | None = None,
) -> int:
    values = {
        "token": secrets.token_hex(8),
        "repository_id": origin.event.repository.id,
        "agent": agent.handle,
        "number": origin.event.number,
        "trigger": origin.trigger,
        "person": origin.standing.person.lower(),
        "restricted": origin.standing.restricted,
        "parent_id": origin.callers[-1] if origin.callers else None,
        "state": "queued",
        "repository_limit": repository_limit,
        "agent_limit": agent.concurrency,
        "created_at": now(),
        "progress": (progress or Progress()).model_dump(mode="json"),
        "origin": origin.model_dump(mode="json"),
        "definition": agent.model_dump(mode="json"),
    }
    return int(db.execute(sessions.insert().returning(sessions.c.id), values).scalar_one())


def update(db: sa.Connection, /, session_id: int, **values: Any) -> None:
    db.execute(sessions.update().where(sessions.c.id == session_id).values(values))


def update_if_held(db: sa.Connection, /, session: Session, **values: Any) -> bool:
    """False if the session has changed hands since this copy was read."""
    held = sessions.update().where(sessions.c.id == session.id, sessions.c.lease == session.lease)
    return db.execute(held.values(values)).rowcount == 1


def claim(db: sa.Connection, session_id: int, round_: int) -> Session | None:
    """Takes the lease, if that round of the session still has work in it."""
    has_work = sa.or_(
        sessions.c.state == "running",
        sa.and_(sessions.c.state == "completed", sa.not_(sessions.c.reported)),
    )
    take = sessions.update().where(
        sessions.c.id == session_id, sessions.c.round == round_, has_work
    )
    taken = db.execute(take.values(lease=sessions.c.lease + 1)).rowcount
    return get(db, session_id) if taken else None


def leases(db: sa.Connection, session_ids: Sequence[int]) -> dict[int, int]:
    query = sa.select(sessions.c.id, sessions.c.lease).where(sessions.c.id.in_(session_ids))
    return {row.id: row.lease for row in db.execute(query)}


def on_item(
    db: sa.Connection, repository_id: int, number: int, agent: str | None = None
) -> list[Session]:
    """The sessions that began on an item or opened it, oldest first."""
    here = sessions.c.repository_id == repository_id
    ids = sa.union(
        sa.select(sessions.c.id).where(here, sessions.c.number == number),
        sa.select(sessions.c.id).where(here, sessions.c.opened_pull == number),
    )
    return where(db, sessions.c.id.in_(ids), sessions.c.agent == agent if agent else sa.true())


def live(db: sa.Connection, repository_id: int, states: Sequence[State] = LIVE) -> list[Session]:
    return where(db, sessions.c.state.in_(states), sessions.c.repository_id == repository_id)


def ids_in(db: sa.Connection, scope: str, state: State) -> list[int]:
    query = sa.select(sessions.c.id).where(
        sessions.c.state == state, repositories_in(scope, sessions.c.repository_id)
    )
    return list(db.scalars(query.order_by(sessions.c.repository_id, sessions.c.id.desc())))


def children(db: sa.Connection, session_id: int) -> list[Session]:
    return where(db, sessions.c.parent_id == session_id)


def restricted_since(db: sa.Connection, person: str, since: datetime) -> int:
    query = sa.select(sa.func.count()).where(
        sessions.c.person == person.lower(), sessions.c.created_at >= since, sessions.c.restricted
    )
    return db.scalar(query) or 0


def charge(db: sa.Connection, session_ids: Sequence[int], tokens: int, cents: float | None) -> None:
    db.execute(
        sessions.update()
        .where(sessions.c.id.in_(session_ids))
        .values(
            tokens=sessions.c.tokens + tokens,
            cost_cents=sessions.c.cost_cents + (cents or 0),
            cost_known=False if cents is None else sessions.c.cost_known,
        )
    )
