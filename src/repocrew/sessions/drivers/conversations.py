"""Further conversations within a session, each with the reading tools and one tool that ends it.

They run on the session's own loop, gate, journal and budget, and so also outlive a restart.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from repocrew.context.session import SessionContext
from repocrew.extensions.base import CallCheck, Extension, Stopped
from repocrew.llm.answer import Call
from repocrew.llm.errors import ModelError
from repocrew.sessions.drivers.loop import ModelLoop
from repocrew.sessions.gate import Gate
from repocrew.sessions.model_caller import ModelCaller
from repocrew.sessions.transcripts.journal import Journal
from repocrew.sessions.transcripts.steps import Prompt, Stop
from repocrew.sessions.transcripts.transcript import Transcript
from repocrew.settings import tighter_limit
from repocrew.tools.tool import Json, Tool

MAX_AT_ONCE = 6


def final_arguments(transcript: Transcript, final_tool: Tool) -> Json | None:
    """The arguments of the call that ended a conversation, if one did."""
    for call in transcript.last_answer.calls if transcript.last_answer else ():
        result = transcript.results.get(call.id)
        if call.name == final_tool.name and result and result.outcome == "done":
            return final_tool.parse(call.arguments)
    return None


def was_too_long(transcript: Transcript) -> bool:
    """Whether the endpoint has refused the very first prompt for its size."""
    return transcript.window is not None and not transcript.call_ids and not transcript.turns


@dataclass
class Conversations:
    ctx: SessionContext
    journal: Journal
    tools: Mapping[str, Tool]
    extensions: Sequence[Extension]
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_AT_ONCE))
    _hook_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(
        self,
        name: str,
        prompt: Callable[[], Awaitable[Prompt]],
        final_tool: Tool,
        *,
        max_turns: int = 0,
        may_shorten: bool = True,
    ) -> Transcript:
        """Begins or continues a conversation. One that fails has a `Stop` which says why."""
        journal = self.journal.conversation(name)
        transcript, loop = journal.transcript, self._loop(name, journal, final_tool, max_turns)
        async with self._slots:
            while not (transcript.stop or final_arguments(transcript, final_tool) is not None):
                try:
                    if transcript.prompt is None:
                        await journal.record(await prompt())
                    elif was_too_long(transcript) and not may_shorten:
                        raise Stopped("failure", "The prompt was too long for the model.")
                    else:
                        await loop.advance()
                except ModelError as error:
                    await journal.record(Stop(conclusion="failure", reason=str(error)))
                except Stopped as stopped:
                    if stopped.conclusion == "cancelled":
                        raise
                    await journal.record(Stop(conclusion=stopped.conclusion, reason=stopped.reason))
        return transcript

    def _loop(self, name: str, journal: Journal, final_tool: Tool, max_turns: int) -> ModelLoop:
        # Several of these run at once, so none of them may pause the session to ask a person.
        limits = {
            "dont_ask": True,
            "max_turns": int(tighter_limit(self.ctx.agent.max_turns, max_turns)),
        }
        agent = self.ctx.agent.model_copy(update=limits)
        session = self.ctx.session.model_copy(update={"definition": agent})
        ctx = replace(self.ctx, session=session, conversation=name)
        readers = {tool.name: tool for tool in self.tools.values() if tool.traits.effect == "read"}
        guards = [_ReadGuard(each, final_tool.name, self._hook_lock) for each in self.extensions]
        gate = Gate(ctx, journal, readers | {final_tool.name: final_tool}, guards)
        return ModelLoop(ctx, journal, gate, ModelCaller(ctx, journal), ())


@dataclass
class _ReadGuard(Extension):
    """Lets an extension check the reads. It gets one at a time, as in the main conversation."""

    extension: Extension
    final_tool: str
    lock: asyncio.Lock

    async def before_call(self, call: Call) -> CallCheck:
        if call.name == self.final_tool:
            return CallCheck()
        async with self.lock:
            return await self.extension.before_call(call)

    async def after_call(self, call: Call, result: str) -> str:
        if call.name == self.final_tool:
            return ""
        async with self.lock:
            return await self.extension.after_call(call, result)


async def run_concurrently(runs: Iterable[Awaitable[object]]) -> None:
    """Raises only once all have ended, so that none is cut off while it stores a step."""
    for outcome in await asyncio.gather(*runs, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
