"""Notes that an agent leaves for its later sessions."""

from itertools import accumulate
from typing import Annotated

from pydantic import StringConstraints

from repocrew.context.errors import ToolError
from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.store import memories
from repocrew.store.memories import Notebook
from repocrew.text.digest import digest
from repocrew.text.incoming import as_data, visible_code
from repocrew.tools.tool import tool

SHOWN_BYTES = 25_000

Note = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]


def _notebook(ctx: SessionContext) -> Notebook | None:
    session, scope = ctx.session, ctx.agent.memory
    if scope is None or (scope == "local" and session.number is None):
        return None
    standing = session.origin.standing
    # No login has parentheses, so nobody on GitHub shares the operator's notes.
    person = f"({standing.person})" if standing.by_operator else standing.person.lower()
    subject = {"project": "", "user": person, "local": str(session.number)}[scope]
    return Notebook(session.repository.id, session.agent, scope, subject)


@tool()
async def remember(ctx: SessionContext, text: Note) -> str:
    """Keep one short, lasting fact for your later sessions."""
    if (notebook := _notebook(ctx)) is None:
        raise ToolError("Your notes belong to an issue or pull request, and this session has none.")
    note_id = digest(ctx.session.token, ctx.call_id)
    await ctx.services.db.write(memories.add, notebook, note_id, ctx.services.redact(text))
    return "Noted."


class MemoryExtension(Extension):
    def __init__(self, ctx: SessionContext) -> None:
        self._ctx = ctx

    async def on_prompt(self, prompt: str) -> str:
        notebook = _notebook(self._ctx)
        notes = await self._ctx.services.db.read(memories.read, notebook) if notebook else []
        lines = [f"{note.created_at:%Y-%m-%d}: {visible_code(note.text)}" for note in notes]
        sizes = accumulate(len(line.encode()) + 1 for line in lines)
        shown = [line for line, size in zip(lines, sizes, strict=True) if size <= SHOWN_BYTES]
        return as_data("your notes from earlier sessions", "\n".join(shown[::-1])) if shown else ""
