"""Stores each step together with all that it changed, for as long as this run holds the lease."""

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from repocrew.sessions.lifecycle import Superseded
from repocrew.sessions.steps import STEP, Aside, Step, Turn
from repocrew.sessions.transcript import Transcript
from repocrew.store import sessions, transcripts, usage
from repocrew.store.transcripts import StoredEdit
from repocrew.store.usage import Spent
from repocrew.tools.context import Context


class Journal:
    def __init__(self, ctx: Context, transcript: Transcript) -> None:
        self.transcript = transcript
        self._ctx = ctx
        self._saved_edits = dict(ctx.workspace.edits)
        self._clock = time.monotonic()

    async def record(self, step: Step, also: Callable[[sa.Connection], Any] | None = None) -> None:
        """`also` runs in the same transaction."""
        ctx, session = self._ctx, self._ctx.session
        content = ctx.services.redact(step.model_dump(mode="json"))
        ctx.progress.base = ctx.workspace.base
        self.count_time()
        progress = ctx.services.redact(ctx.progress.model_dump(mode="json"))
        edits, saved = dict(ctx.workspace.edits), self._saved_edits
        changed = {p: StoredEdit(e.content, e.mode) for p, e in edits.items() if saved.get(p) != e}

        def save(db: sa.Connection) -> None:
            if not sessions.update_if_held(db, session, progress=progress):
                raise Superseded
            transcripts.append(db, session.id, self.transcript.length, content)
            transcripts.change_edits(db, session.id, changed, saved.keys() - edits.keys())
            if isinstance(step, Turn | Aside):
                self._charge(db, step)
            if also:
                also(db)

        await ctx.services.db.write(save)
        self._saved_edits = edits
        # What was stored, so that a run goes on just as it would after a restart.
        self.transcript.add(STEP.validate_python(content))

    def count_time(self) -> None:
        elapsed = time.monotonic() - self._clock
        self._clock += elapsed
        self._ctx.progress.seconds += elapsed

    def _charge(self, db: sa.Connection, step: Turn | Aside) -> None:
        session, answer = self._ctx.session, step.answer
        tokens = answer.prompt_tokens + answer.completion_tokens
        sessions.charge(db, [*session.origin.callers, session.id], tokens, answer.cost_cents)
        usage.add(
            db, session.repository.id, session.agent, Spent(0, tokens, answer.cost_cents or 0)
        )
