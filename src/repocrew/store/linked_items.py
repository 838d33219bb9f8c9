"""Links an issue with the pull requests that an agent opened for it."""

import sqlalchemy as sa

from repocrew.store import sessions
from repocrew.store.models import Session
from repocrew.store.tables import sessions as table


def _linked_numbers(db: sa.Connection, repository_id: int, agent: str, number: int) -> set[int]:
    """Return the item's number, and those of all items that are linked to it, even indirectly."""
    numbers: set[int] = set()
    found = {number}
    while found - numbers:
        numbers |= found
        links = sa.select(table.c.number, table.c.opened_pull).where(
            _on_any(repository_id, agent, numbers), table.c.opened_pull.is_not(None)
        )
        found = {each for link in db.execute(links) for each in link if each}
    return numbers


def on_linked_items(
    db: sa.Connection, repository_id: int, agent: str, number: int
) -> sa.ColumnElement[bool]:
    """Return a condition for the agent's sessions on the item, or on one linked to it."""
    return _on_any(repository_id, agent, _linked_numbers(db, repository_id, agent, number))


def sessions_on(db: sa.Connection, repository_id: int, agent: str, number: int) -> list[Session]:
    """Return the agent's sessions on the item and on those linked to it, oldest first."""
    return sessions.where(db, on_linked_items(db, repository_id, agent, number))


def _on_any(repository_id: int, agent: str, numbers: set[int]) -> sa.ColumnElement[bool]:
    # The repository is repeated in each branch, so that each can use its index.
    here = table.c.repository_id == repository_id
    on_item = sa.or_(here & table.c.number.in_(numbers), here & table.c.opened_pull.in_(numbers))
    return on_item & (table.c.agent == agent)
