"""Stores each step together with all that it changed, for as long as this run holds the lease."""

import asyncio
import itertools
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from repocrew.context.session import SessionContext
from repocrew.sessions.lifecycle import Superseded
from repocrew.sessions.steps import STEP, Result, SideCall, Step, Turn
from repocrew.sessions.transcript import Transcript
from repocrew.store import sessions, transcripts, usage
from repocrew.store.database import when_available
from repocrew.store.transcripts import StoredEdit
from repocrew.store.usage import Spent


class Journal:
    def __init__(
        self, ctx: SessionContext, transcript: Transcript, winding_down: asyncio.Event
    ) -> None:
        self.transcript = transcript
        self._ctx = ctx
        self._winding_down = winding_down
        self._saved_edits = dict(ctx.workspace.edits)
        self._clock = time.monotonic()

    async def record(self, step: Step, also: Callable[[sa.Connection], Any] | None = None) -> None:
        """`also` runs in the same transaction."""
        ctx, session = self._ctx, self._ctx.session
        content = ctx.services.redact(step).model_dump(mode="json")
        ctx.progress.base = ctx.workspace.base
        self.count_time()
        progress = ctx.services.redact(ctx.progress).model_dump(mode="json")
        edits, saved = dict(ctx.workspace.edits), self._saved_edits
        changed = {p: StoredEdit(e.content, e.mode) for p, e in edits.items() if saved.get(p) != e}
        tries = itertools.count()

        def save(db: sa.Connection) -> None:
            is_retry = next(tries) > 0
            if not sessions.update_if_held(db, session, progress=progress):
                raise Superseded
            if is_retry and transcripts.length(db, session.id) > self.transcript.length:
                return
            transcripts.append(db, session.id, self.transcript.length, content)
            transcripts.change_edits(db, session.id, changed, saved.keys() - edits.keys())
            if isinstance(step, Turn | SideCall):
                self._charge(db, step)
            if also:
                also(db)

        # The step has been paid for, so it is held until it can be stored.
        await when_available(lambda: ctx.services.db.write(save))
        self._saved_edits = edits
        # What was stored, so that a run goes on just as it would after a restart.
        self.transcript.add(STEP.validate_python(content))
        if self._winding_down.is_set() and isinstance(step, Turn | Result):
            raise Superseded

    def count_time(self) -> None:
        elapsed = time.monotonic() - self._clock
        self._clock += elapsed
        self._ctx.progress.seconds += elapsed

    def _charge(self, db: sa.Connection, step: Turn | SideCall) -> None:
        session, answer = self._ctx.session, step.answer
        tokens = answer.prompt_tokens + answer.completion_tokens
        sessions.charge(db, [*session.origin.callers, session.id], tokens, answer.cost_cents)
        usage.add(
            db, session.repository.id, session.agent, Spent(0, tokens, answer.cost_cents or 0)
        )
