"""One request to a model and its response, in the terms that all protocols share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from repocrew.llm.messages import ChatMessage, Json, ToolDeclaration

Ending = Literal["complete", "cut_short", "malformed_call"]


@dataclass(frozen=True)
class CompletionRequest:
    model: str
    messages: Sequence[ChatMessage]
    tools: Sequence[ToolDeclaration] = ()
    temperature: float | None = None
    reasoning_effort: str | None = None
    output_schema: Json | None = None
    #: The name and value of the limit on output tokens, if one is sent.
    output_cap: tuple[str, int] | None = None
    #: Features that this model has refused. See `Quirks`.
    unsupported: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TokenUsage:
    #: The whole prompt, including the tokens read from the cache and those written to it.
    prompt: int = 0
    completion: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Completion:
    text: str
    #: In the form of Chat Completions, and not yet checked.
    tool_calls: list[Json]
    #: Fields for the assistant message that must go back unchanged, such as signed reasoning.
    opaque: Json = field(default_factory=dict)
    ending: Ending = "complete"
    #: A count is 0 if the endpoint did not report it.
    usage: TokenUsage = field(default_factory=TokenUsage)


def reported(usage: Any, *paths: str) -> int:
    """The first plausible count at one of the dotted paths, or 0."""
    for path in paths:
        value = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, int | float) and 0 < value < 1e9:
            return int(value)
    return 0
