"""Stores each step together with all that it changed, while this round holds the lease."""

import asyncio
import itertools
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from repocrew.agents import toolset
from repocrew.context.session import SessionContext
from repocrew.llm.answer import Call
from repocrew.sessions import lease
from repocrew.sessions.lease import Superseded
from repocrew.sessions.transcripts import storage
from repocrew.sessions.transcripts.steps import STEP, OwnCall, Result, SideCall, Step, Turn
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.store import transcripts
from repocrew.store.database import when_available
from repocrew.text.redaction import Redactor

Also = Callable[[sa.Connection], Any]


class Journal:
    def __init__(
        self, ctx: SessionContext, transcript: Transcript, winding_down: asyncio.Event
    ) -> None:
        self.transcript = transcript
        self._ctx = ctx
        self._winding_down = winding_down
        self._saved_edits = dict(ctx.workspace.edits)
        self._clock = time.monotonic()
        self._writing = asyncio.Lock()

    def conversation(self, name: str) -> "Journal":
        """The journal of a further conversation, whose steps are stored among this one's."""
        return _ConversationJournal(self, name)

    async def record(self, step: Step, also: Also | None = None) -> None:
        """Stores the step and adds it to the transcript. `also` runs in the same transaction."""
        async with self._writing:
            await self._store(step, also)

    async def _store(self, step: Step, also: Also | None) -> None:
        ctx, session = self._ctx, self._ctx.session
        content = _redacted(step, ctx.services.redact).model_dump(mode="json")
        ctx.progress.base, ctx.progress.merging = ctx.workspace.base, ctx.workspace.merging
        self.count_time()
        progress = ctx.services.redact(ctx.progress).model_dump(mode="json")
        edits, saved = dict(ctx.workspace.edits), self._saved_edits
        changed = {path: edit for path, edit in edits.items() if saved.get(path) != edit}
        tries = itertools.count()

        def save(db: sa.Connection) -> None:
            is_retry = next(tries) > 0
            lease.update_session(db, session, progress=progress)
            # An earlier try may have been committed although its connection broke.
            if is_retry and transcripts.length(db, session.id) > self.transcript.length:
                return
            transcripts.append(db, session.id, self.transcript.length, content)
            storage.save_edits(db, session.id, changed, saved.keys() - edits.keys())
            if also:
                also(db)

        # The step has cost money, so wait for the database instead of dropping it.
        await when_available(lambda: ctx.services.db.write(save))
        self._saved_edits = edits
        # The stored form is used, so that the round goes on just as it would after a restart.
        self.transcript.add(STEP.validate_python(content))
        if self._winding_down.is_set() and isinstance(step, Turn | Result):
            raise Superseded

    def count_time(self) -> None:
        elapsed = time.monotonic() - self._clock
        self._clock += elapsed
        self._ctx.progress.seconds += elapsed


class _ConversationJournal(Journal):
    def __init__(self, main: Journal, name: str) -> None:
        super().__init__(main._ctx, main.transcript.conversation(name), main._winding_down)
        self._main = main

    async def record(self, step: Step, also: Also | None = None) -> None:
        named = step.model_copy(update={"conversation": self.transcript.name})
        await self._main.record(named, also)


def _redacted(step: Step, redact: Redactor) -> Step:
    """A call runs as it is stored, so text in it that only looks like a secret is kept."""
    match step:
        case Turn() | SideCall():
            calls = tuple(_refused_if_secret(call, redact) for call in step.answer.calls)
            answer = step.answer.model_copy(update={"calls": calls})
            return redact.secrets_only(step.model_copy(update={"answer": answer}))
        case OwnCall():
            call = _refused_if_secret(step.call, redact)
            return redact.secrets_only(step.model_copy(update={"call": call}))
    return redact(step)


def _refused_if_secret(call: Call, redact: Redactor) -> Call:
    """`[redacted]` is harmless in a post, but would damage a file, a commit or a command."""
    traits = toolset.TRAITS.get(call.name)
    is_post = traits and traits.effect == "write" and traits.group != "committing"
    if is_post or not (name := redact.secret_in(call.arguments)):
        return call
    problem = (
        f"Not run: the arguments hold {name}, which must stay secret. If its value is an ordinary "
        "word, say so in your answer: the server's operator must choose another."
    )
    return call.model_copy(update={"problem": problem})
