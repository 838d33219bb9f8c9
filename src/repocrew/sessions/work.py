"""One stretch of a session's work, from where its transcript stands to a stop or a pause."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress

from repocrew.context.session import SessionContext
from repocrew.extensions.base import Extension, Stopped
from repocrew.github import GitHubError, Unavailable
from repocrew.llm.errors import ModelError
from repocrew.sessions.budget import PAUSED
from repocrew.sessions.closing import close
from repocrew.sessions.gate import Gate
from repocrew.sessions.journal import Journal
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.loop import ModelLoop
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.steps import Stop
from repocrew.sessions.tool_setup import set_up_tools
from repocrew.settings import SettingsError
from repocrew.workspace.errors import WorkspaceError

# Failures whose message tells a person what to mend.
EXPLAINED = (ModelError, GitHubError, WorkspaceError, SettingsError)


async def work(ctx: SessionContext, journal: Journal, lifecycle: Lifecycle) -> Stop:
    """Raises if the session has to wait."""
    if not ctx.policy.enabled:
        raise Stopped("cancelled", PAUSED)
    transcript, model = journal.transcript, ModelCaller(ctx, journal)
    async with AsyncExitStack() as stack:
        tools, extensions = await set_up_tools(ctx, model, lifecycle, stack)
        gate = Gate(ctx, journal, tools, extensions)
        try:
            if ctx.agent.entry_point:
                await _run_python(ctx, journal, gate, model, extensions)
            else:
                loop = ModelLoop(ctx, journal, gate, model, extensions)
                await _until_stop(ctx, journal, loop.advance)
        except Stopped as stopped:
            await journal.record(Stop(conclusion=stopped.conclusion, reason=stopped.reason))
        stop = transcript.stop
        assert stop
        await patiently(lambda: close(ctx, gate, transcript, stop))
        for extension in extensions:
            await extension.on_end(stop.conclusion)
    return stop


async def _run_python(
    ctx: SessionContext,
    journal: Journal,
    gate: Gate,
    model: ModelCaller,
    extensions: Sequence[Extension],
) -> None:
    # Most servers never need it, and loading it must stall no request.
    await asyncio.to_thread(importlib.import_module, "repocrew.sessions.python_agent")
    from repocrew.sessions.python_agent import PythonAgent

    async with AsyncExitStack() as stack:
        agent = PythonAgent(ctx, journal, gate, model, extensions, stack)
        try:
            await _until_stop(ctx, journal, agent.advance)
        except OutOfTime as error:
            raise OutOfTime(await agent.interrupted(str(error))) from None


async def _until_stop(
    ctx: SessionContext, journal: Journal, advance: Callable[[], Awaitable[None]]
) -> None:
    minutes = ctx.policy.max_session_minutes
    clock = asyncio.timeout(60 * minutes - ctx.progress.seconds if minutes else None)
    try:
        async with clock:
            while journal.transcript.stop is None:
                await patiently(advance)
    except TimeoutError:
        if not clock.expired():
            raise
        # Its last step may have been stored all the same; only the database knows.
        raise OutOfTime(f"The session reached its limit of {minutes:g} minutes.") from None
    except EXPLAINED as error:
        raise Stopped("failure", str(error)) from error


class OutOfTime(Exception):
    pass


async def patiently(step: Callable[[], Awaitable[None]]) -> None:
    """Rides out a GitHub outage of some minutes. Every step is safe to repeat."""
    for seconds in (1, 2, 4, 8):
        with suppress(Unavailable):
            return await step()
        await asyncio.sleep(seconds)
    return await step()
