"""How much work the queues hold."""

from typing import NamedTuple

import sqlalchemy as sa


class Backlog(NamedTuple):
    unfinished: int
    total: int


def workflows(db: sa.Connection) -> Backlog:
    """Both counts are from one moment, which DBOS's own listing cannot give."""
    table = "workflow_status" if db.dialect.name == "sqlite" else "dbos.workflow_status"
    unfinished = "count(*) FILTER (WHERE status IN ('PENDING', 'ENQUEUED'))"
    return Backlog(*db.execute(sa.text(f"SELECT {unfinished}, count(*) FROM {table}")).one())
