"""One completion, made regular whatever the endpoint's habits."""

import json
import re
from collections.abc import Iterator, Sequence, Set
from itertools import count
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from repocrew.llm.connector import Connector
from repocrew.llm.context import BYTES_PER_TOKEN, Json, estimate_tokens
from repocrew.llm.errors import ModelError
from repocrew.llm.written_calls import written_calls

_THOUGHT = re.compile(r"<(think|thinking|thought)>")
# Some chat templates open the thought in the prompt, so the answer holds only its end.
_END_OF_THOUGHTS = re.compile(r"</think>(?!`)")
# No window is smaller, so a lower count is a cached prompt or a made-up figure.
_SMALLEST_WINDOW = 1000


class Call(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    arguments: Json = {}
    #: Why the call must not be run, in words for the model.
    problem: str | None = None


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: The assistant message to send back in later requests.
    message: Json
    text: str
    calls: tuple[Call, ...] = ()
    model: str
    prompt_tokens: int
    completion_tokens: int
    cost_cents: float | None = None
    #: The endpoint stopped the answer, at its length limit or by a content filter.
    cut_short: bool = False
    #: The endpoint read far less than it was sent.
    prompt_was_cut: bool = False


def read_answer(
    completion: Json,
    request: Json,
    sent_bytes: int,
    connector: Connector,
    ids_in_use: Set[str] = frozenset(),
) -> Answer:
    match completion:
        case {"choices": [{"message": dict() as received} as choice, *_]}:
            cut_short = choice.get("finish_reason") in ("length", "content_filter")
        case _:
            raise ModelError(f"The model endpoint '{connector.name}' answered without a message.")

    text = _without_thoughts(_joined(received.get("content")) or _joined(received.get("refusal")))
    offered = [tool["function"]["name"] for tool in request.get("tools", [])]
    tool_calls = _tool_calls(received)
    if not tool_calls and (tool_calls := written_calls(text, offered)):
        text = ""
    ids = _ids(tool_calls, request["messages"], ids_in_use)
    calls = [_call(next(ids), tool_call["function"], cut_short) for tool_call in tool_calls]

    message = {k: v for k, v in received.items() if k not in ("tool_calls", "function_call")}
    # Several endpoints refuse a history that holds an empty message.
    message |= {"role": "assistant", "content": text or (None if calls else "(no answer)")}
    if calls:
        message["tool_calls"] = list(map(_to_send_back, tool_calls, calls))

    sent = sent_bytes // BYTES_PER_TOKEN
    read, written = _usage(completion.get("usage"))
    prompt_tokens, completion_tokens = read or sent, written or estimate_tokens(received)
    return Answer(
        message=message,
        text=text,
        calls=tuple(calls),
        model=request["model"],
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        cost_cents=connector.cost_cents(request["model"], prompt_tokens, completion_tokens),
        cut_short=cut_short,
        prompt_was_cut=_SMALLEST_WINDOW <= read < sent // 2,
    )


def _joined(content: Any) -> str:
    match content:
        case str():
            return content
        case list():
            return "".join(map(_joined, content))
        case {"type": "text" | "output_text", "text": str() as text}:
            return text
    return ""


def _without_thoughts(text: str) -> str:
    """Leaves the tags alone in code, where the model is writing about them."""
    end = _END_OF_THOUGHTS.search(text)
    if end and "<think>" not in text[: end.start()] and text.count("```", 0, end.start()) % 2 == 0:
        text = text[end.end() :]
    kept, position, backticks = [], 0, 0
    while opening := _THOUGHT.search(text, position):
        before = text[position : opening.start()]
        backticks += before.count("`")
        if backticks % 2:
            kept.append(before + opening[0])
            position = opening.end()
            continue
        ending = text.find(f"</{opening[1]}>", opening.end())
        if ending < 0:  # Cut off while thinking, unless the tag is a word in a sentence.
            is_word = before.rpartition("\n")[2].strip()
            return "".join([*kept, text[position:] if is_word else before]).strip()
        kept.append(before)
        position = text.index(">", ending) + 1
    return "".join([*kept, text[position:]]).strip()


def _tool_calls(message: Json) -> list[Json]:
    match message:
        case {"tool_calls": [_, *_] as tool_calls}:
            return [
                c for c in tool_calls if isinstance(c, dict) and isinstance(c.get("function"), dict)
            ]
        case {"function_call": dict() as function}:
            return [{"function": function}]
    return []


def _ids(tool_calls: list[Json], history: Sequence[Json], in_use: Set[str]) -> Iterator[str]:
    taken = {call["id"] for message in history for call in message.get("tool_calls") or []}
    taken |= in_use
    # Nine letters and digits, the only form that Mistral takes.
    spare = (name for number in count(1) if (name := f"call{number:05}") not in taken)
    for tool_call in tool_calls:
        given = tool_call.get("id")
        chosen = given if isinstance(given, str) and given and given not in taken else next(spare)
        taken.add(chosen)
        yield chosen


def _call(call_id: str, function: Json, cut_short: bool) -> Call:
    name, given = str(function.get("name") or "unnamed"), function.get("arguments")
    # No arguments at all is how many models call a tool that takes none.
    if not cut_short and (given is None or (isinstance(given, str) and not given.strip())):
        return Call(id=call_id, name=name)
    try:
        written = given if isinstance(given, str) else json.dumps(given)
        arguments = from_json(written, allow_inf_nan=False)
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
    return tool_call | {"id": call.id, "type": "function", "function": function}


def _usage(usage: Any) -> tuple[int, int]:
    """The prompt's and the completion's tokens, each 0 if not reported."""
    counts = usage if isinstance(usage, dict) else {}
    prompt, completion, total = (
        int(value) if isinstance(value := counts.get(key), int | float) and 0 < value < 1e9 else 0
        for key in ("prompt_tokens", "completion_tokens", "total_tokens")
    )
    # Gemini bills its thinking, but shows it only in the total.
    return prompt, max(completion, total - prompt) if prompt else completion
