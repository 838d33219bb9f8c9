"""Queries on sessions."""

import json
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import ValidationError

from repocrew.agents.definition import AgentDefinition
from repocrew.store.database import now
from repocrew.store.models import LIVE, Origin, Progress, Session, State, budgeted_tokens
from repocrew.store.prepared import Prepared, Row, param
from repocrew.store.scopes import repositories_in
from repocrew.store.tables import repositories, sessions

RECENT_RUNS = 50

_REPOSITORY = [column for column in repositories.c if column is not repositories.c.id]
_DEFINITION = sa.cast(sessions.c.definition, sa.Text).label("definition")
_OWN = [column for column in sessions.c if column is not sessions.c.definition]
_WHOLE = sa.select(*_OWN, _DEFINITION, *_REPOSITORY).join(repositories).order_by(sessions.c.id)
_ONE = sessions.c.id == param("session")
_HERE = sessions.c.repository_id == param("repository")

_ON_THE_ITEM = sessions.c.id.in_(
    sa.union(
        sa.select(sessions.c.id).where(_HERE, sessions.c.number == param("item")),
        sa.select(sessions.c.id).where(_HERE, sessions.c.opened_pull == param("item")),
        sa.select(sessions.c.id).where(_HERE, sessions.c.report_issue == param("item")),
    )
)
HAS_WORK = sa.and_(
    sa.or_(sessions.c.state == "running", sessions.c.state == "completed"), ~sessions.c.reported
)

_BY_ID = Prepared(_WHOLE.where(_ONE))
_ON_ITEM = Prepared(_WHOLE.where(_ON_THE_ITEM))
_AGENTS_ON_ITEM = Prepared(_WHOLE.where(_ON_THE_ITEM, sessions.c.agent == param("agent")))
_SPENDING = Prepared(
    sa.select(
        sessions.c.lease,
        sessions.c.tokens - sessions.c.tokens_before,
        sessions.c.cached_tokens,
        sessions.c.cost_cents - sessions.c.cost_cents_before,
    ).where(_ONE)
)
_LEASE = Prepared(sa.select(sessions.c.lease).where(_ONE))
_TOTALS = Prepared(
    sa.select(*sessions.c["tokens", "cached_tokens", "cost_cents", "cost_known"]).where(_ONE)
)
_ADD = Prepared(sessions.insert().returning(sessions.c.id))
_UPDATE = Prepared(sessions.update().where(_ONE))
_UPDATE_IF_HELD = Prepared(sessions.update().where(_ONE, sessions.c.lease == param("held")))
_CLAIM = Prepared(
    sessions.update()
    .where(_ONE, sessions.c.round == param("of_round"), HAS_WORK)
    .values(lease=sessions.c.lease + 1)
)
_CHARGE = Prepared(
    sessions.update()
    .where(_ONE)
    .values(
        tokens=sessions.c.tokens + param("more_tokens"),
        cached_tokens=sessions.c.cached_tokens + param("more_cached"),
        cost_cents=sessions.c.cost_cents + param("more_cents"),
        cost_known=sa.and_(sessions.c.cost_known, sa.bindparam("priced", type_=sa.Boolean)),
    )
)


@lru_cache(64)  # An agent's sessions share one definition, and validating it is slow.
def _definition(stored: str) -> AgentDefinition:
    return AgentDefinition.model_validate(json.loads(stored))


def _session(row: Row, *, to_run: bool = False) -> Session:
    fields = row._asdict()
    try:
        fields["definition"] = _definition(row.definition)
    except ValidationError:
        if to_run and row.state == "running":
            raise
        # The stored definition is no longer valid, but the session can still be shown and ended.
        fields["definition"] = AgentDefinition(handle=row.agent, default_tools="none")
    return Session.model_validate({**fields, "repository": {**fields, "id": row.repository_id}})


def where(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Session]:
    return [_session(row) for row in db.execute(_WHOLE.where(*conditions))]


def find(db: sa.Connection, session_id: int) -> Session | None:
    row = _BY_ID.first(db, session=session_id)
    return _session(row) if row else None


def get(db: sa.Connection, session_id: int) -> Session:
    return _session(_BY_ID.one(db, session=session_id))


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
    return int(_ADD.one(db, **values).id)


def update(db: sa.Connection, /, session_id: int, **values: Any) -> None:
    _UPDATE.run(db, session=session_id, **values)


def update_if_held(db: sa.Connection, /, session: Session, **values: Any) -> bool:
    """Update a session. Return False if its lease has changed since this copy was read."""
    return _UPDATE_IF_HELD.run(db, session=session.id, held=session.lease, **values) == 1


def is_held(db: sa.Connection, session: Session) -> bool:
    row = _LEASE.first(db, session=session.id)
    return row is not None and row.lease == session.lease


def claim(db: sa.Connection, session_id: int, round_: int) -> Session | None:
    """Take the session's lease, or return None if this round has no work left."""
    if not _CLAIM.run(db, session=session_id, of_round=round_):
        return None
    return _session(_BY_ID.one(db, session=session_id), to_run=True)


def has_work(db: sa.Connection, session_id: int, round_: int) -> bool:
    found = sa.exists().where(sessions.c.id == session_id, sessions.c.round == round_, HAS_WORK)
    return bool(db.scalar(sa.select(found)))


def leases(db: sa.Connection, session_ids: Sequence[int]) -> dict[int, int]:
    query = sa.select(sessions.c.id, sessions.c.lease).where(sessions.c.id.in_(session_ids))
    return {row.id: row.lease for row in db.execute(query)}


class Spending(NamedTuple):
    """What a session has spent of its current budget, which restarts when it is continued."""

    lease: int
    tokens: int
    cost_cents: float


def spending(db: sa.Connection, session_id: int) -> Spending:
    lease, tokens, cached_tokens, cents = _SPENDING.one(db, session=session_id)
    return Spending(lease, budgeted_tokens(tokens, cached_tokens), cents)


def with_totals(db: sa.Connection, session: Session) -> Session:
    """Return the session with its current totals, which include its delegates' charges."""
    return session.model_copy(update=_TOTALS.one(db, session=session.id)._asdict())


def on_item(
    db: sa.Connection, repository_id: int, number: int, agent: str | None = None
) -> list[Session]:
    """Return the sessions that started on an item, opened it or report in it, oldest first."""
    query = _AGENTS_ON_ITEM if agent else _ON_ITEM
    return list(map(_session, query.all(db, repository=repository_id, item=number, agent=agent)))


def _unattended(repository_id: int, agent: str) -> sa.ColumnElement[bool]:
    return sa.and_(
        sessions.c.repository_id == repository_id,
        sessions.c.number.is_(None),
        sessions.c.agent == agent,
        sessions.c.trigger != "api",
    )


def unattended(db: sa.Connection, repository_id: int, agent: str) -> list[Session]:
    """Return an agent's latest runs that had no item and that no person started."""
    query = sa.select(sessions.c.id).where(
        _unattended(repository_id, agent), sessions.c.parent_id.is_(None)
    )
    return where(db, sessions.c.id.in_(query.order_by(sessions.c.id.desc()).limit(RECENT_RUNS)))


def unattended_pulls(db: sa.Connection, repository_id: int, agent: str) -> list[int]:
    """Return the pull requests that an agent's unattended sessions opened, newest first."""
    query = sa.select(sessions.c.opened_pull).where(
        _unattended(repository_id, agent), sessions.c.opened_pull.is_not(None)
    )
    return list(db.scalars(query.order_by(sessions.c.id.desc())))


def live(db: sa.Connection, repository_id: int, states: Sequence[State] = LIVE) -> list[Session]:
    return where(db, sessions.c.state.in_(states), sessions.c.repository_id == repository_id)


def ended_among(db: sa.Connection, session_ids: Iterable[int]) -> list[Session]:
    return where(db, sessions.c.id.in_(session_ids), sessions.c.state.not_in(LIVE))


def node_of(db: sa.Connection, session_id: int) -> str | None:
    """Return the node that holds the session's sandbox folder, if it has one."""
    progress = db.scalar(sa.select(sessions.c.progress).where(sessions.c.id == session_id))
    return progress.get("node") if progress else None


def ids_in(db: sa.Connection, scope: str, state: State) -> list[int]:
    query = sa.select(sessions.c.id).where(
        sessions.c.state == state, repositories_in(scope, sessions.c.repository_id)
    )
    return list(db.scalars(query.order_by(sessions.c.repository_id, sessions.c.id.desc())))


def children(db: sa.Connection, session_id: int) -> list[Session]:
    return where(db, sessions.c.parent_id == session_id)


def reruns_of(db: sa.Connection, session: Session) -> list[int]:
    query = sa.select(sessions.c.id).where(
        sessions.c.repository_id == session.repository.id,
        sessions.c.id > session.id,
        sessions.c.number.is_not_distinct_from(session.number),
        # A delegate copies its caller's origin.
        sessions.c.parent_id.is_(None),
        # The JSON is searched as text, since Postgres's operators fail if it holds a NUL.
        sa.cast(sessions.c.origin, sa.Text).regexp_match(f'"rerun_of": ?{session.id}[,}}]'),
    )
    return list(db.scalars(query.order_by(sessions.c.id)))


def delegates_spending(
    db: sa.Connection, session_ids: Sequence[int]
) -> dict[int, tuple[int, float]]:
    """Return the tokens and cents that each session with delegates was charged for them."""
    sums = sa.func.sum(sessions.c.tokens), sa.func.sum(sessions.c.cost_cents)
    query = sa.select(sessions.c.parent_id, *sums).where(sessions.c.parent_id.in_(session_ids))
    rows = db.execute(query.group_by(sessions.c.parent_id))
    return {parent_id: (int(tokens), float(cents)) for parent_id, tokens, cents in rows}


class QueueState(NamedTuple):
    waits_for: int | None
    repository_limit: int
    # The repository's running sessions, by agent.
    running: Counter[str]


def queue_state(db: sa.Connection, session: Session) -> QueueState:
    own = sa.select(*sessions.c["waits_for", "repository_limit"]).where(sessions.c.id == session.id)
    running = sa.select(sessions.c.agent).where(
        sessions.c.state == "running", sessions.c.repository_id == session.repository.id
    )
    waits_for, limit = db.execute(own).one()
    return QueueState(waits_for, limit, Counter(db.scalars(running)))


def restricted_since(db: sa.Connection, person: str, since: datetime) -> int:
    query = sa.select(sa.func.count()).where(
        sessions.c.person == person.lower(), sessions.c.created_at >= since, sessions.c.restricted
    )
    return db.scalar(query) or 0


def charge(
    db: sa.Connection,
    session_ids: Sequence[int],
    tokens: int,
    cents: float | None,
    cached_tokens: int = 0,
) -> None:
    cost = {"more_tokens": tokens, "more_cents": cents or 0, "priced": cents is not None}
    for each in session_ids:
        _CHARGE.run(db, session=each, more_cached=cached_tokens, **cost)
