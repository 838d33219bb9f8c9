"""The base class of extensions. Each overrides the methods that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from repocrew.llm.answer import Answer, Call
from repocrew.llm.messages import ChatMessage, ToolDeclaration
from repocrew.store.models import Conclusion
from repocrew.tools.tool import Json, Tool


class Stopped(Exception):
    """Raise this to end the session with a conclusion and a reason."""

    def __init__(self, conclusion: Conclusion, reason: str) -> None:
        super().__init__(reason)
        self.conclusion = conclusion
        self.reason = reason


@dataclass(frozen=True)
class CallCheck:
    """What an extension says about a call that is about to run."""

    refusal: str = ""
    # Why a person must approve the call.
    question: str = ""
    # Text to add to the call's result.
    remark: str = ""
    # Arguments to use instead of the call's own.
    arguments: Json | None = None


class SideCaller(Protocol):
    async def side_call(
        self,
        key: str,
        messages: Sequence[ChatMessage],
        tools: Sequence[ToolDeclaration] = (),
        output_schema: Json | None = None,
        seconds: float | None = None,
    ) -> Answer:
        """A model call outside the conversation: budgeted, stored, and made once for each key.

        Raises `TimeoutError` after `seconds`.
        """


class Extension:
    async def tools(self) -> Sequence[Tool]:
        return ()

    async def instructions(self) -> str:
        """Text for the end of the system prompt."""
        return ""

    async def on_prompt(self, prompt: str) -> str:
        """Text to add to the first prompt."""
        return ""

    async def before_call(self, call: Call) -> CallCheck:
        return CallCheck()

    async def after_call(self, call: Call, result: str) -> str:
        """Text to add to the call's result."""
        return ""

    async def before_stop(self, answer: str, times_continued: int) -> str | None:
        """Returns a reason if the model must continue instead of stopping."""
        return None

    async def on_end(self, conclusion: Conclusion) -> None:
        return None
