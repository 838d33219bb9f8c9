"""What decides a session's next step: a model, or a Python agent's code."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension
from repocrew.sessions.drivers.loop import ModelLoop
from repocrew.sessions.drivers.review_driver import ReviewDriver
from repocrew.sessions.gate import Gate
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.transcripts.journal import Journal


class Driver(Protocol):
    async def advance(self) -> None:
        """Does the next thing that the transcript calls for. It is safe to repeat."""

    async def interrupted(self, reason: str) -> str:
        """Adds to the reason whatever the driver knows about where it was."""


@asynccontextmanager
async def open_driver(
    ctx: SessionContext,
    journal: Journal,
    gate: Gate,
    model: ModelCaller,
    extensions: Sequence[Extension],
) -> AsyncIterator[Driver]:
    if not ctx.agent.entry_point:
        loop = ModelLoop(ctx, journal, gate, model, extensions)
        may_review = ctx.is_reviewing or (ctx.progress.pull and "submit_review" in gate.tools)
        yield ReviewDriver(loop) if may_review else loop
        return
    # Most servers never need this module, and importing it must not block the event loop.
    await asyncio.to_thread(importlib.import_module, "repocrew.sessions.drivers.python_agent")
    from repocrew.sessions.drivers.python_agent import PythonAgent

    async with AsyncExitStack() as stack:
        yield PythonAgent(ctx, journal, gate, model, extensions, stack)
