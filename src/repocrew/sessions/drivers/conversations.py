"""Further conversations within a session, each with the reading tools and one tool that ends it.

They run on the session's own loop, gate, journal and budget, so they outlive a restart as it does.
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


def ending_arguments(transcript: Transcript, ending: Tool) -> Json | None:
    """The arguments of the call that ended a conversation, if one did."""
    for call in transcript.last_answer.calls if transcript.last_answer else ():
        result = transcript.results.get(call.id)
        if call.name == ending.name and result and result.outcome == "done":
            return ending.parse(call.arguments)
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
        ending: Tool,
        *,
        max_turns: int = 0,
        may_shorten: bool = True,
    ) -> Transcript:
        """Begins or continues a conversation. One that fails has a `Stop` which says why."""
        journal = self.journal.conversation(name)
        transcript, loop = journal.transcript, self._loop(name, journal, ending, max_turns)
        async with self._slots:
            while not (transcript.stop or ending_arguments(transcript, ending) is not None):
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

    def _loop(self, name: str, journal: Journal, ending: Tool, max_turns: int) -> ModelLoop:
        # Several of these run at once, so none of them may pause the session to ask a person.
        limits = {
            "dont_ask": True,
            "max_turns": int(tighter_limit(self.ctx.agent.max_turns, max_turns)),
        }
        agent = self.ctx.agent.model_copy(update=limits)
        session = self.ctx.session.model_copy(update={"definition": agent})
        ctx = replace(self.ctx, session=session, conversation=name)
        readers = {name: tool for name, tool in self.tools.items() if tool.traits.effect == "read"}
        guards = [_ReadGuard(each, ending.name, self._hook_lock) for each in self.extensions]
        gate = Gate(ctx, journal, readers | {ending.name: ending}, guards)
        return ModelLoop(ctx, journal, gate, ModelCaller(ctx, journal), ())


@dataclass
class _ReadGuard(Extension):
    """Shows the reads to one of the session's extensions, one at a time, as it expects."""

    extension: Extension
    ending: str
    lock: asyncio.Lock

    async def before_call(self, call: Call) -> CallCheck:
        async with self.lock:
            return (
                CallCheck() if call.name == self.ending else await self.extension.before_call(call)
            )

    async def after_call(self, call: Call, result: str) -> str:
        async with self.lock:
            return "" if call.name == self.ending else await self.extension.after_call(call, result)


async def side_by_side(runs: Iterable[Awaitable[object]]) -> None:
    """Raises only once all have ended, so that none is cut off while it stores a step."""
    for outcome in await asyncio.gather(*runs, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
