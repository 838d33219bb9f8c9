"""Finds the session behind an act of the App, since all agents share its one bot account."""

from dataclasses import dataclass

import sqlalchemy as sa

from repocrew.github import marker_of
from repocrew.store import sessions, writes
from repocrew.store.models import Session
from repocrew.store.writes import Write
from repocrew.triggers.events import Event, Item

# The kinds of write that hold a model's words, as opposed to our own notices.
MODEL_WRITTEN = {"comment", "review", "issue"}


@dataclass(frozen=True)
class Provenance:
    # The session whose write caused the event, and the names it mentioned before they were defused.
    actor: Session | None = None
    mentions: frozenset[str] = frozenset()
    # The session that opened the item.
    opener: Session | None = None
    # The event is an agent's review that has no findings and requests no changes.
    is_clean_review: bool = False


def trace(db: sa.Connection, event: Event, bot_login: str) -> Provenance:
    item = event.item
    opening = (
        _opening_write(db, event.repository.id, item) if item and item.author == bot_login else None
    )
    write = None
    if event.actor == bot_login:
        write = opening if event.kind == "opened" else _write_behind(db, event)
    return Provenance(
        actor=_author(db, write),
        mentions=frozenset(write.details.get("mentions", ()) if write else ()),
        opener=_author(db, opening) or _recorded_opener(db, event, bot_login),
        is_clean_review=write is not None and _is_clean_review(write),
    )


def _is_clean_review(write: Write) -> bool:
    asks_for_something = write.details.get("findings") or write.details.get("demand")
    return write.kind == "review" and not asks_for_something


def _author(db: sa.Connection, write: Write | None) -> Session | None:
    return sessions.find(db, write.session_id) if write and write.session_id else None


def _recorded_opener(db: sa.Connection, event: Event, bot_login: str) -> Session | None:
    """A comment's delivery names no branch, and a rewritten description has no marker."""
    if event.item is None or event.item.author != bot_login:
        return None
    here = sessions.on_item(db, event.repository.id, event.item.number)
    return next((each for each in here if each.opened_pull == event.item.number), None)


def _opening_write(db: sa.Connection, repository_id: int, item: Item) -> Write | None:
    # The branch is more reliable than the marker, which is lost if the description is edited.
    if item.pull and not item.pull.from_fork:
        return writes.latest(db, repository_id, "pull_request", item.pull.head_ref)
    return _marked(db, item.body, {"issue", "pull_request"})


def _write_behind(db: sa.Connection, event: Event) -> Write | None:
    if event.post:
        return _marked(db, event.post.body, MODEL_WRITTEN) if event.kind == "posted" else None
    if event.kind == "synchronize" and event.pull:
        return writes.latest(db, event.repository.id, "commit", event.pull.head_sha)
    subject = f"{event.number}:{event.subject.casefold()}"
    return writes.latest(db, event.repository.id, event.kind, subject)


def _marked(db: sa.Connection, body: str, kinds: set[str]) -> Write | None:
    write = writes.find(db, marker_of(body) or "")
    return write if write and write.kind in kinds else None
