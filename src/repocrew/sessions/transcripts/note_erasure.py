"""Cuts an erased note out of stored transcripts, so that no session sends it to a model again.

Only the places where the note stands as a note are changed: its lines in a prompt, and the
arguments of the call that kept it. A short note may also occur in code, which must stay as it is.
"""

import json
import re
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from repocrew.store.database import Database
from repocrew.store.tables import sessions, steps
from repocrew.text.incoming import DATA_TAG, visible_code

ERASED = "(erased)"
_DATA_BLOCK = re.compile(
    rf'(<{DATA_TAG} kind="[^"]*(?:notes|lessons)[^>]*>\n)(.*?)(\n</{DATA_TAG}>)', re.DOTALL
)
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9]+(?: [A-Za-z0-9]+)*")

Content = dict[str, Any]


async def erase_from_transcripts(db: Database, repository_id: int, note: str) -> None:
    """The search is a read of its own, so that it holds up no other write."""
    for session_id, sequence, content in await db.read(_changed_steps, repository_id, note):
        await db.write(_replace_step, session_id, sequence, content)


def without_note(step: Content, note: str) -> Content:
    if step["kind"] == "prompt":
        return step | {part: _cut_from_prompt(step[part], note) for part in ("system", "user")}
    changed: Content = _cut_from_arguments(step, note)
    return changed


def _changed_steps(
    db: sa.Connection, repository_id: int, note: str
) -> list[tuple[int, int, Content]]:
    # JSON escapes none of these characters, so the database can narrow the search by them.
    words = max(_PLAIN_WORDS.findall(note), key=len, default="")
    query = (
        sa.select(*steps.c["session_id", "sequence", "content"])
        .join(sessions)
        .where(sessions.c.repository_id == repository_id)
        .where(sa.cast(steps.c.content, sa.Text).contains(words))
    )
    return [
        (row.session_id, row.sequence, changed)
        for row in db.execute(query)
        if (changed := without_note(row.content, note)) != row.content
    ]


def _replace_step(db: sa.Connection, session_id: int, sequence: int, content: Content) -> None:
    one = sa.and_(steps.c.session_id == session_id, steps.c.sequence == sequence)
    db.execute(steps.update().where(one).values(content=content))


def _cut_from_prompt(prompt: str, note: str) -> str:
    entry = re.compile(rf"(?m)(?<=: ){re.escape(visible_code(note))}$")
    return _DATA_BLOCK.sub(lambda block: block[1] + entry.sub(ERASED, block[2]) + block[3], prompt)


def _cut_from_arguments(value: Any, note: str, key: str = "") -> Any:
    """A step holds a call's arguments both parsed and as the JSON text that the model wrote."""
    match value:
        case {"text": str(text)} if len(value) == 1 and text.strip() == note:
            return {"text": ERASED}
        case dict():
            return {name: _cut_from_arguments(each, note, name) for name, each in value.items()}
        case list():
            return [_cut_from_arguments(each, note) for each in value]
        case str() if key in ("arguments", "args"):
            with suppress(ValueError):
                parsed = json.loads(value)
                if (changed := _cut_from_arguments(parsed, note)) != parsed:
                    return json.dumps(changed)
    return value
