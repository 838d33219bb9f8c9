"""Requests for a person's approval, and their answers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from repocrew.store.database import now
from repocrew.store.models import Posted
from repocrew.store.tables import approvals


class Approval(BaseModel, frozen=True):
    session_id: int
    # The id is a digest of the call and the pending edits, so it approves nothing else.
    id: str
    tool: str
    preview: str
    state: Literal["pending", "approved", "rejected", "withdrawn"]
    requested_at: datetime
    comment: Posted | None
    decided_by: str
    note: str
    for_all: bool

    @property
    def short_id(self) -> str:
        return self.id[:6]


def _where(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Approval]:
    query = approvals.select().where(*conditions).order_by(approvals.c.requested_at)
    return [Approval.model_validate(row._mapping) for row in db.execute(query)]


def _one(session_id: int, approval_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(approvals.c.session_id == session_id, approvals.c.id == approval_id)


def find(db: sa.Connection, session_id: int, approval_id: str) -> Approval | None:
    return next(iter(_where(db, _one(session_id, approval_id))), None)


def of_sessions(db: sa.Connection, session_ids: Sequence[int]) -> list[Approval]:
    """Return the approval requests of these sessions, oldest first."""
    return _where(db, approvals.c.session_id.in_(session_ids))


def pending(db: sa.Connection, session_ids: Sequence[int]) -> list[Approval]:
    return _where(db, approvals.c.session_id.in_(session_ids), approvals.c.state == "pending")


def request(db: sa.Connection, session_id: int, approval_id: str, tool: str, preview: str) -> None:
    values = {"session_id": session_id, "id": approval_id, "tool": tool, "preview": preview}
    db.execute(approvals.insert(), {**values, "state": "pending", "requested_at": now()})


def set_comment(db: sa.Connection, approval: Approval, comment: Posted) -> None:
    change = approvals.update().where(_one(approval.session_id, approval.id))
    db.execute(change.values(comment=comment.model_dump(mode="json")))


def decide(db: sa.Connection, approval: Approval, **answer: Any) -> bool:
    """Store the answer. Return False if another answer was stored first."""
    change = approvals.update().where(_one(approval.session_id, approval.id))
    return db.execute(change.where(approvals.c.state == "pending").values(answer)).rowcount == 1


def withdraw(db: sa.Connection, session_id: int) -> None:
    mine = sa.and_(approvals.c.session_id == session_id, approvals.c.state == "pending")
    db.execute(approvals.update().where(mine).values(state="withdrawn"))
