"""A lease fences each round: only the round that holds its latest value may write."""

import sqlalchemy as sa

from repocrew.store import sessions
from repocrew.store.models import Session


class Superseded(Exception):
    """The session was cancelled or taken over, so this round may do nothing more."""


def check(db: sa.Connection, session: Session) -> None:
    if not sessions.is_held(db, session):
        raise Superseded


def update_session(db: sa.Connection, /, session: Session, **values: object) -> None:
    if not sessions.update_if_held(db, session, **values):
        raise Superseded
