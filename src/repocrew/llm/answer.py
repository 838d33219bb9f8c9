"""A model's answer as sessions use and store it, whatever the protocol and the endpoint."""

import json
import operator
import re
from collections.abc import Iterator, Sequence, Set
from itertools import count
from typing import Annotated, cast

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from repocrew.llm.completion import Completion, CompletionRequest, TokenUsage
from repocrew.llm.encoding import decode
from repocrew.llm.messages import (
    AssistantMessage,
    ChatMessage,
    Json,
    calls_in,
    without_reasoning,
)
from repocrew.llm.thoughts import without_thoughts
from repocrew.llm.tokens import BYTES_PER_TOKEN, estimate_tokens
from repocrew.llm.written_calls import holds_call_markup, written_calls
from repocrew.text.redaction import Verbatim

BROKEN_CALL = (
    "Your last message was a tool call that could not be read, so nothing was run. Make the call "
    "again as a proper tool call, with a tool that you have and valid JSON arguments. If you only "
    "meant to quote a call, put it in backticks."
)
# Ollama's smallest window is 2,048 tokens, so a lower count is more likely a made-up figure.
_SMALLEST_WINDOW = 2040
_CALL_FIELDS = ("id", "type", "function")


class Call(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    arguments: Json = {}
    #: Why the call must not be run, in words for the model.
    problem: str | None = None


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: The assistant message, in the form of Chat Completions. To send it back, use `to_message`.
    message: Json
    text: str
    calls: tuple[Call, ...] = ()
    model: str
    #: The whole prompt, including the tokens read from the cache and those written to it.
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cost_cents: float | None = None
    #: The endpoint stopped the answer, at its length limit or by a content filter or refusal.
    cut_short: bool = False
    #: The endpoint read less than it was sent.
    prompt_was_cut: bool = False
    #: Why this is no answer at all, in words for the model. Its text is then empty.
    problem: str | None = None
    #: The endpoint refused the reasoning of earlier turns, which must not be sent again.
    dropped_reasoning: bool = False
    #: Reasoning and signatures. Vendors refuse them if a single byte has changed.
    opaque: Annotated[Json, Verbatim, SkipJsonSchema(), Field(exclude_if=operator.not_)] = {}

    def to_message(self) -> AssistantMessage:
        """The message to send back in later requests."""
        message = self.message | self.opaque
        if "tool_calls" in self.opaque:
            pairs = zip(self.message["tool_calls"], self.opaque["tool_calls"], strict=True)
            message["tool_calls"] = [call | extras for call, extras in pairs]
        return cast(AssistantMessage, message)

    @property
    def usage(self) -> TokenUsage:
        return TokenUsage(
            self.prompt_tokens, self.completion_tokens, self.cached_tokens, self.cache_write_tokens
        )


def read_answer(
    completion: Completion,
    request: CompletionRequest,
    sent_bytes: int,
    ids_in_use: Set[str] = frozenset(),
) -> Answer:
    text, tool_calls, is_broken = _text_and_calls(completion, request)
    cut_short = completion.ending == "cut_short"
    ids = _unique_ids(tool_calls, request.messages, ids_in_use)
    calls = [_parsed_call(next(ids), tool_call["function"], cut_short) for tool_call in tool_calls]

    # Several endpoints refuse a history that holds an empty message.
    message: Json = {"role": "assistant", "content": text or (None if calls else "(no answer)")}
    opaque = dict(completion.opaque)
    if calls:
        message["tool_calls"] = list(map(_to_send_back, tool_calls, calls))
        extras = [{k: v for k, v in c.items() if k not in _CALL_FIELDS} for c in tool_calls]
        opaque |= {"tool_calls": extras} if any(extras) else {}

    usage, sent = completion.usage, sent_bytes // BYTES_PER_TOKEN
    written = [completion.text, completion.tool_calls, completion.opaque]
    prompt_tokens = usage.prompt or sent
    cached_tokens = min(usage.cache_read, prompt_tokens)
    return Answer(
        message=message,
        text="" if is_broken else text,
        calls=tuple(calls),
        model=request.model,
        prompt_tokens=prompt_tokens,
        completion_tokens=usage.completion or estimate_tokens(written),
        cached_tokens=cached_tokens,
        cache_write_tokens=min(usage.cache_write, prompt_tokens - cached_tokens),
        cut_short=cut_short,
        # The first test is cheap. The second leaves out reasoning, which may be dropped unread.
        prompt_was_cut=_is_cut(usage.prompt, sent) and _is_cut(usage.prompt, _text_tokens(request)),
        problem=BROKEN_CALL if is_broken else None,
        opaque=opaque,
    )


def _text_and_calls(
    completion: Completion, request: CompletionRequest
) -> tuple[str, list[Json], bool]:
    """Also finds calls that are written as text. The flag says that a call could not be read."""
    text = without_thoughts(completion.text)
    if completion.ending == "malformed_call":
        return text, [], True
    if completion.tool_calls or not request.tools:
        return text, completion.tool_calls, False
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.tools}
    if calls := written_calls(text, offered):
        return "", calls, False
    return text, [], holds_call_markup(text)


def _is_cut(read: int, sent: int) -> bool:
    """`sent` is only an estimate, so a small gap counts only if `read` is a window's exact size."""
    fills_a_window = any(abs(read - 2**power) <= 4 for power in range(10, 21))
    return _SMALLEST_WINDOW <= read < sent // 2 or (fills_a_window and read < sent * 0.85)


def _text_tokens(request: CompletionRequest) -> int:
    """A low estimate, in which a long run of spaces or rule characters counts as one token."""
    text = json.dumps(
        [*map(without_reasoning, request.messages), request.tools], ensure_ascii=False
    )
    return len(re.sub(r"([ =*#-])\1{3,}", r"\1\1\1\1", text)) // BYTES_PER_TOKEN


def _unique_ids(
    calls: list[Json], history: Sequence[ChatMessage], in_use: Set[str]
) -> Iterator[str]:
    """Each call's own id, or a new one if that is missing or taken."""
    taken = {call["id"] for message in history for call in calls_in(message)}
    taken |= in_use
    # Mistral takes only ids of nine letters and digits.
    spare = (name for number in count(1) if (name := f"call{number:05}") not in taken)
    for tool_call in calls:
        given = tool_call.get("id")
        chosen = given if isinstance(given, str) and given and given not in taken else next(spare)
        taken.add(chosen)
        yield chosen


def _parsed_call(call_id: str, function: Json, cut_short: bool) -> Call:
    name, given = str(function.get("name") or "unnamed"), function.get("arguments")
    # Many models give no arguments at all to a tool that takes none.
    if not cut_short and (given is None or (isinstance(given, str) and not given.strip())):
        return Call(id=call_id, name=name)
    try:
        arguments = decode(given if isinstance(given, str) else json.dumps(given))
    except ValueError as error:
        problem = f"The arguments were not valid JSON ({error}). Send the call again."
    else:
        if isinstance(arguments, dict):
            return Call(id=call_id, name=name, arguments=arguments)
        problem = "The arguments must be one JSON object. Send the call again."
    if cut_short:
        problem = "The arguments were cut off before their end. Send a shorter call."
    return Call(id=call_id, name=name, problem=f"The call was not run. {problem}")


def _to_send_back(tool_call: Json, call: Call) -> Json:
    given = tool_call["function"].get("arguments")
    arguments = given if call.arguments and isinstance(given, str) else json.dumps(call.arguments)
    # OpenAI refuses a history that holds any other character in a name.
    name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64]
    function = tool_call["function"] | {"name": name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
