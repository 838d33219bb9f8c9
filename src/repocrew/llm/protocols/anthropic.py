"""Anthropic's Messages API, with cache marks and signed thinking."""

import json
from collections.abc import Iterator
from io import StringIO
from typing import Any

from repocrew.llm.completion import Completion, CompletionRequest, Ending, TokenUsage, reported
from repocrew.llm.messages import ChatMessage, Json
from repocrew.llm.protocols.native import parts_of, portable_id, system_text

ANSWER_KEY = "content"

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
# For models that cannot choose for themselves how long to think.
_THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384}
_SMALLEST_THINKING_BUDGET = 1024
_ENDINGS: dict[str | None, Ending] = {
    "max_tokens": "cut_short",
    "model_context_window_exceeded": "cut_short",
    "refusal": "cut_short",
    "schema_enforcement_failed": "malformed_call",
}


def body(request: CompletionRequest) -> Json:
    assert request.output_cap, "This protocol requires one."
    cap, messages = request.output_cap[1], _messages(request)
    text = system_text(request.messages)
    system: list[Json] = [{"type": "text", "text": text}] if text else []
    if "cache_control" not in request.unsupported:
        # Three places are marked: the system prompt, which sessions share; the end of the previous
        # request, to read its cache; and the end of this one, to cache it for the next.
        from_user = [each["content"] for each in messages if each["role"] == "user"]
        for blocks in filter(None, [system, *from_user[-2:]]):
            blocks[-1] |= _CACHE_MARK
    thinking, output = _thinking(request, cap, messages)
    if request.output_schema:
        output["format"] = {"type": "json_schema", "schema": request.output_schema}
    tools = [
        {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
        for f in (tool["function"] for tool in request.tools)
    ]
    fields = {
        "model": request.model,
        "stream": "stream" not in request.unsupported or None,
        "max_tokens": cap,
        "temperature": None if thinking else request.temperature,
        "thinking": thinking,
        "output_config": output or None,
        "tools": tools or None,
        "system": system or None,
        "messages": messages,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _thinking(request: CompletionRequest, cap: int, sent: list[Json]) -> tuple[Json | None, Json]:
    """The `thinking` and `output_config` that stand for the reasoning effort."""
    effort = "low" if request.reasoning_effort == "minimal" else request.reasoning_effort
    if effort is None or effort == "none":
        return None, {}
    if "adaptive_thinking" not in request.unsupported:
        return {"type": "adaptive"}, {"effort": effort}
    budget = min(_THINKING_BUDGETS.get(effort, cap), cap * 3 // 4)
    # These models refuse to think in a conversation that began without thinking.
    first = next((each["content"][0] for each in sent if each["role"] == "assistant"), None)
    if budget < _SMALLEST_THINKING_BUDGET or (first and "thinking" not in first["type"]):
        return None, {}
    return {"type": "enabled", "budget_tokens": budget}, {}


def _messages(request: CompletionRequest) -> list[Json]:
    """Tool results go in user messages, and consecutive messages of one role are joined."""
    sent: list[Json] = []
    for message in request.messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        for block in _blocks(message, request.model):
            if not sent or sent[-1]["role"] != role:
                sent.append({"role": role, "content": []})
            sent[-1]["content"].append(block)
    return sent


def _blocks(message: ChatMessage, model: str) -> Iterator[Json]:
    if message["role"] == "user":
        text = message["content"]
        yield {"type": "text", "text": text if text.strip() else "(empty)"}
    elif message["role"] == "tool":
        call_id = portable_id(message["tool_call_id"])
        yield {"type": "tool_result", "tool_use_id": call_id, "content": message["content"]}
    elif message["role"] == "assistant":
        for kind, part in parts_of(message, "anthropic", model):
            if kind == "reasoning":
                yield part
            elif kind == "text":
                yield {"type": "text", "text": part["text"]}
            else:
                call = {"id": part["call_id"], "name": part["name"]}
                yield {"type": "tool_use", **call, "input": json.loads(part["arguments"])}


def read(response: Json, model: str) -> Completion | None:
    blocks, reason = response.get("content") or [], response.get("stop_reason")
    if not (blocks or reason):
        return None
    ending = _ENDINGS.get(reason, "complete")
    if ending == "cut_short" and blocks and isinstance(blocks[-1].get("input"), dict):
        blocks[-1]["input"] = None  # Without streaming, half a call looks like a whole one.
    calls = [
        {"id": b.get("id"), "function": {"name": b.get("name"), "arguments": b.get("input")}}
        for b in blocks
        if b["type"] == "tool_use"
    ]
    parts = [part for block in blocks if (part := _native_part(block))]
    return Completion(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        tool_calls=calls,
        opaque={"native": {"protocol": "anthropic", "model": model, "parts": parts}},
        ending=ending,
        usage=_usage(response.get("usage")),
    )


def _native_part(block: Json) -> Json | None:
    match block["type"]:
        case "thinking" | "redacted_thinking":
            return block
        case "text":
            return {"type": "text"}
        case "tool_use":
            return {"type": "call"}
    return None


def _usage(usage: Any) -> TokenUsage:
    read = reported(usage, "cache_read_input_tokens")
    written = reported(usage, "cache_creation_input_tokens")
    return TokenUsage(
        prompt=reported(usage, "input_tokens") + read + written,
        completion=reported(usage, "output_tokens"),
        cache_read=read,
        cache_write=written,
    )


class MessagesAssembler:
    """The SDK's accumulator completes cut-off arguments, and half a call must never be run."""

    def __init__(self) -> None:
        self.finished = False
        self._blocks: dict[int, Json] = {}
        self._usage: Json = {}
        self._stop_reason: str | None = None

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._usage = event["message"].get("usage") or {}
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                self._extend(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason")
                self._usage |= {k: v for k, v in (event.get("usage") or {}).items() if v}
                self.finished = self._stop_reason is not None
            case "message_stop":
                self.finished = True

    def _extend(self, block: Json, delta: Json) -> None:
        for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
            key = "input" if field == "partial_json" else field
            if not isinstance(start := block.get(key), StringIO):
                block[key] = StringIO()
                block[key].write(start if isinstance(start, str) else "")
            block[key].write(delta[field])

    def response(self) -> Json:
        blocks = list(self._blocks.values())
        return {"content": blocks, "stop_reason": self._stop_reason, "usage": self._usage}
