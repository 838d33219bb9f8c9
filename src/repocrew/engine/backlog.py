"""How much work the queue holds."""

from typing import NamedTuple

import sqlalchemy as sa

from repocrew.engine.workflows import workflow_table
from repocrew.store.tables import jobs


class Backlog(NamedTuple):
    jobs: int
    # It rises with all work, so it shows what came and went between two looks.
    workflows: int


def backlog(db: sa.Connection) -> Backlog:
    """Both counts are from one moment."""
    counts = (sa.select(sa.func.count()).select_from(each) for each in (jobs, workflow_table(db)))
    return Backlog(*db.execute(sa.select(*(each.scalar_subquery() for each in counts))).one())
