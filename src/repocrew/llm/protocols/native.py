"""What the protocols that answer with a list of parts have in common."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from repocrew.llm.messages import AssistantMessage, ChatMessage, Json, ToolCallMessagePart, calls_in

PartKind = Literal["reasoning", "text", "call"]


def portable_id(call_id: str) -> str:
    """Another protocol's endpoint may have chosen an id that this one refuses."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", call_id):
        return call_id
    return f"call_{hashlib.sha256(call_id.encode()).hexdigest()[:24]}"


def system_text(messages: Iterable[ChatMessage]) -> str:
    return "\n\n".join(each["content"] for each in messages if each["role"] == "system")


def parts_of(
    message: AssistantMessage, protocol: str, model: str
) -> Iterator[tuple[PartKind, Json]]:
    """The message's parts, in the order in which the model wrote them.

    Its reasoning is left out unless this model wrote it, over this protocol. Text and calls always
    come from the message itself, where they have been checked and redacted.
    """
    native = message.get("native")
    is_own = native and (native["protocol"], native["model"]) == (protocol, model)
    text, calls = message.get("content"), list(calls_in(message))
    for part in native["parts"] if native and is_own else ():
        kept = {key: part[key] for key in ("id", "phase") if part.get(key)}
        if part["type"] in ("reasoning", "thinking", "redacted_thinking"):
            yield "reasoning", part
        elif part["type"] == "text" and text:
            yield "text", kept | {"text": text}
            text = None
        elif part["type"] == "call" and calls:
            yield "call", kept | _call(calls.pop(0))
    if text and text.strip():
        yield "text", {"text": text}
    for call in calls:
        yield "call", _call(call)


def _call(call: ToolCallMessagePart) -> Json:
    function = call["function"]
    return {
        "call_id": portable_id(call["id"]),
        "name": function["name"],
        "arguments": function["arguments"],
    }
