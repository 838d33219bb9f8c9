"""Converts steps and pending edits to and from the rows that store them."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from repocrew.sessions.transcripts.steps import STEP, Step
from repocrew.store import transcripts
from repocrew.store.transcripts import StoredEdit
from repocrew.workspace.edits import Edit


def load_steps(db: sa.Connection, session_id: int, start: int = 0) -> list[Step]:
    stored = transcripts.steps_of(db, session_id, start)
    return [STEP.validate_python(each.content) for each in stored]


def load_main_conversation(db: sa.Connection, session_id: int, start: int = 0) -> list[Step]:
    """Leaves out the steps of a review's passes and checks."""
    return [step for step in load_steps(db, session_id, start) if not step.conversation]


def load_edits(db: sa.Connection, session_id: int) -> dict[str, Edit]:
    return {path: Edit(*edit) for path, edit in transcripts.edits_of(db, session_id).items()}


def save_edits(
    db: sa.Connection, session_id: int, edits: Mapping[str, Edit], dropped: Iterable[str] = ()
) -> None:
    stored = {path: StoredEdit(edit.content, edit.mode) for path, edit in edits.items()}
    transcripts.change_edits(db, session_id, stored, dropped)
