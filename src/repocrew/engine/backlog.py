"""How much work is left."""

from typing import NamedTuple

import sqlalchemy as sa

from repocrew.store.sessions import HAS_WORK
from repocrew.store.tables import deliveries


class Backlog(NamedTuple):
    jobs: int
    deliveries: int


def backlog(db: sa.Connection) -> Backlog:
    count = sa.select(sa.func.count())
    waiting = count.where(deliveries.c.outcome.is_(None)).scalar_subquery()
    running = count.where(HAS_WORK).scalar_subquery()
    received = count.select_from(deliveries).scalar_subquery()
    return Backlog(*db.execute(sa.select(waiting + running, received)).one())
