"""OpenAI's Responses API, used without state: the vendor stores nothing of a conversation."""

import hashlib
from collections.abc import Iterator
from typing import Any

from repocrew.llm.completion import Completion, CompletionRequest, TokenUsage, reported
from repocrew.llm.encoding import encode
from repocrew.llm.messages import ChatMessage, Json
from repocrew.llm.protocols.native import parts_of, portable_id, system_text

ANSWER_KEY = "output"


def body(request: CompletionRequest) -> Json:
    # Without `strict: false`, the API treats every optional argument as required.
    tools = [{"type": "function", **tool["function"], "strict": False} for tool in request.tools]
    schema = {"name": "output", "schema": request.output_schema, "strict": False}
    fields = {
        "model": request.model,
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        # Sends all turns of a conversation to the machine that has cached it.
        "prompt_cache_key": hashlib.sha256(encode(request.messages[:2])).hexdigest()[:32],
        "temperature": request.temperature,
        "reasoning": {"effort": request.reasoning_effort} if request.reasoning_effort else None,
        "text": {"format": {"type": "json_schema", **schema}} if request.output_schema else None,
        "max_output_tokens": request.output_cap and request.output_cap[1],
        "tools": tools or None,
        "instructions": system_text(request.messages) or None,
        "input": [item for each in request.messages for item in _items(each, request.model)],
    }
    return {k: v for k, v in fields.items() if v is not None and k not in request.unsupported}


def _items(message: ChatMessage, model: str) -> Iterator[Json]:
    if message["role"] == "user":
        yield {"type": "message", "role": "user", "content": message["content"]}
    elif message["role"] == "tool":
        call_id = portable_id(message["tool_call_id"])
        yield {"type": "function_call_output", "call_id": call_id, "output": message["content"]}
    elif message["role"] == "assistant":
        for kind, part in parts_of(message, "responses", model):
            if kind == "reasoning":
                yield part
            elif kind == "call":
                yield {"type": "function_call", **part}
            else:
                yield _assistant_text(part)


def _assistant_text(part: Json) -> Json:
    text = part.pop("text")
    item = {"type": "message", "role": "assistant", **part}
    if "id" not in part:
        return item | {"content": text}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return item | {"status": "completed", "content": content}


def read(response: Json, model: str) -> Completion | None:
    items, is_cut = response.get("output") or [], response.get("status") == "incomplete"
    if not (items or is_cut):
        return None
    messages = [item for item in items if item["type"] == "message"]
    # Commentary says what the model is about to do, and is no part of a final answer.
    messages = [each for each in messages if each.get("phase") == "final_answer"] or messages
    contents = [each.get("content") or () for each in messages]
    is_cut = is_cut or any(part.get("refusal") for content in contents for part in content)
    calls = [
        {"id": item.get("call_id"), "function": {k: item.get(k) for k in ("name", "arguments")}}
        for item in items
        if item["type"] == "function_call"
    ]
    parts = [part for item in items if (part := _native_part(item))]
    # The API refuses reasoning without the next item, and that item's id without the reasoning.
    while parts and parts[-1]["type"] == "reasoning":
        parts.pop()
    if not any(part["type"] == "reasoning" for part in parts):
        parts = [part | {"id": None} for part in parts]
    return Completion(
        text="\n\n".join("".join(map(_text, content)) for content in contents),
        tool_calls=calls,
        opaque={"native": {"protocol": "responses", "model": model, "parts": parts}},
        ending="cut_short" if is_cut else "complete",
        usage=_usage(response.get("usage")),
    )


def _text(part: Json) -> str:
    return str(part.get("text") or part.get("refusal") or "")


def _native_part(item: Json) -> Json | None:
    match item["type"]:
        # Without its content, a reasoning item refers to something that was never stored.
        case "reasoning" if item.get("encrypted_content") or item.get("content"):
            return {key: value for key, value in item.items() if value is not None}
        case "message":
            return {"type": "text", "id": item.get("id"), "phase": item.get("phase")}
        case "function_call":
            return {"type": "call", "id": item.get("id")}
    return None


def _usage(usage: Any) -> TokenUsage:
    return TokenUsage(
        prompt=reported(usage, "input_tokens"),
        completion=reported(usage, "output_tokens"),
        cache_read=reported(usage, "input_tokens_details.cached_tokens"),
        cache_write=reported(usage, "input_tokens_details.cache_write_tokens"),
    )


class ResponsesAssembler:
    """Every item arrives whole in an event of its own, so the fragments are not needed."""

    def __init__(self) -> None:
        self.finished = False
        self._items: list[Json] = []
        self._response: Json = {}

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self.finished, self._response = True, event["response"]

    def response(self) -> Json:
        listed = self._response.get("output") or []
        return self._response | {"output": max(self._items, listed, key=len)}
