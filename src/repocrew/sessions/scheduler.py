"""What sessions and dispatch need of the engine."""

from typing import Protocol

import sqlalchemy as sa


class Scheduler(Protocol):
    """Methods enqueue in the caller's transaction, so a change and its work are stored together."""

    def run_session(self, db: sa.Connection, session_id: int, round_: int) -> None: ...

    def dispatch(self, db: sa.Connection, delivery_id: str, partition: str) -> None: ...

    def read_schedules(self, db: sa.Connection, scope: str) -> None: ...
