"""The scripted model's side of each protocol: what it refuses, and how it answers and streams.

The refusals follow the vendors' documentation. Scripts see every request as Chat Completions.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from repocrew.simulator.errors import Json


@dataclass(frozen=True)
class ScriptedTurn:
    """What the model answers, before it takes a protocol's form."""

    number: int
    model: str
    text: str
    #: Each with `id`, `name` and `arguments`.
    calls: list[Json]
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int


def _thought(turn: ScriptedTurn) -> str:
    """Holds a fake API key, so that a client which redacts reasoning breaks the signature."""
    return f"Thought {turn.number} on sk-proj-{'A1' * 12} ✓\n"


def _signature(model: str, thought: str) -> str:
    return "sk-" + hashlib.sha256(f"{model}:{thought}".encode()).hexdigest().upper()


def _halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


def _tool_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


class ChatEndpoint:
    name, path = "chat", "chat/completions"

    def messages(self, body: Json) -> list[Json]:
        return list(body.get("messages", []))

    def request_errors(self, body: Json, headers: Mapping[str, str]) -> Iterator[str]:
        if "stream_options" in body and not body.get("stream"):
            yield "The 'stream_options' parameter is only allowed when 'stream' is enabled."
        for message in body.get("messages", []):
            calls = message.get("tool_calls")
            if calls == []:
                yield "'tool_calls' must not be an empty array."
            if message["role"] != "tool" and message.get("content") is None and not calls:
                yield "A message without 'tool_calls' needs 'content'."
            if "native" in message:
                yield "Unknown parameter: 'messages[].native'."

    def response(self, turn: ScriptedTurn) -> Json:
        message: Json = {"role": "assistant", "content": turn.text}
        if calls := [_tool_call(c["id"], c["name"], c["arguments"]) for c in turn.calls]:
            message |= {"content": turn.text or None, "tool_calls": calls}
        usage = {
            "prompt_tokens": turn.prompt_tokens,
            "completion_tokens": turn.completion_tokens,
            "total_tokens": turn.prompt_tokens + turn.completion_tokens,
            "prompt_tokens_details": {"cached_tokens": turn.cached_tokens},
        }
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if calls else "stop",
        }
        return {"id": "scripted", "object": "chat.completion", "choices": [choice], "usage": usage}

    def events(self, response: Json, body: Json) -> Iterator[Json]:
        [choice] = response["choices"]
        deltas: list[Json] = [{"role": "assistant"}]
        deltas += [{"content": half} for half in _halves(choice["message"]["content"])]
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            rest = [
                {"index": index, "function": {"arguments": half}}
                for half in _halves(call["function"]["arguments"])
            ]
            deltas += [{"tool_calls": [fragment]} for fragment in (opening, *rest)]
        chunk = {"id": "scripted", "object": "chat.completion.chunk"}
        yield from (chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        yield chunk | {
            "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]
        }
        if body.get("stream_options", {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": response["usage"]}


class ResponsesEndpoint:
    name, path = "responses", "responses"

    def messages(self, body: Json) -> list[Json]:
        system = body.get("instructions")
        found: list[Json] = [{"role": "system", "content": system}] if system else []
        for item in body.get("input", []):
            kind = item.get("type", "message")
            if kind == "function_call_output":
                found.append(
                    {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
                )
            elif kind == "message":
                found.append({"role": item["role"], "content": text_of(item["content"])})
            elif kind == "function_call":
                if not found or found[-1]["role"] != "assistant":
                    found.append({"role": "assistant", "content": None})
                call = _tool_call(item["call_id"], item["name"], item["arguments"])
                found[-1].setdefault("tool_calls", []).append(call)
        return found

    def request_errors(self, body: Json, headers: Mapping[str, str]) -> Iterator[str]:
        for name in body.keys() & {"messages", "max_tokens", "reasoning_effort", "response_format"}:
            yield f"Unsupported parameter: '{name}'."
        if any("name" not in tool for tool in body.get("tools", [])):
            yield "Missing required parameter: 'tools[0].name'."
        items: list[Json] = body.get("input", [])
        given = {item["id"] for item in items if item.get("type") == "reasoning"}
        for item, following in zip(items, [*items[1:], {}], strict=False):
            if item.get("type") == "reasoning":
                yield from self._reasoning_errors(item, following, body["model"])
            elif "id" in item and f"rs_{item['id'].split('_')[1]}" not in given:
                yield f"Item '{item['id']}' was provided without its required 'reasoning' item."
            if len(item.get("call_id", "")) > 64:
                yield "Invalid 'call_id': string too long."

    def _reasoning_errors(self, item: Json, following: Json, model: str) -> Iterator[str]:
        if not item.get("encrypted_content"):
            yield f"Item with id '{item['id']}' not found. Nothing is kept if `store` is false."
        elif item["encrypted_content"] != _signature(model, text_of(item["summary"])):
            yield f"The encrypted content for item {item['id']} could not be verified."
        if "id" not in following:
            yield f"Item '{item['id']}' of type 'reasoning' was given without its following item."

    def response(self, turn: ScriptedTurn) -> Json:
        thought = _thought(turn)
        output: list[Json] = [
            {
                "type": "reasoning",
                "id": f"rs_{turn.number}",
                "summary": [{"type": "summary_text", "text": thought}],
                "encrypted_content": _signature(turn.model, thought),
            }
        ]
        if turn.text or not turn.calls:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            message = {"type": "message", "id": f"msg_{turn.number}", "status": "completed"}
            output.append(message | {"role": "assistant", "content": content})
        for index, call in enumerate(turn.calls):
            ids = {"id": f"fc_{turn.number}_{index}", "call_id": call["id"]}
            output.append(call | ids | {"type": "function_call", "status": "completed"})
        usage = {
            "input_tokens": turn.prompt_tokens,
            "output_tokens": turn.completion_tokens,
            "total_tokens": turn.prompt_tokens + turn.completion_tokens,
            "input_tokens_details": {"cached_tokens": turn.cached_tokens},
        }
        identity = {"id": "scripted", "object": "response", "model": turn.model}
        return identity | {"status": "completed", "output": output, "usage": usage}

    def events(self, response: Json, body: Json) -> Iterator[Json]:
        begun: Json = response | {"status": "in_progress", "output": [], "usage": None}
        yield {"type": "response.created", "response": begun}
        for index, item in enumerate(response["output"]):
            for stage in ("added", "done"):
                yield {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": response}


class MessagesEndpoint:
    name, path = "anthropic", "messages"

    def messages(self, body: Json) -> list[Json]:
        system = text_of(body.get("system"))
        found: list[Json] = [{"role": "system", "content": system}] if system else []
        for message in body.get("messages", []):
            blocks = _blocks(message)
            if message["role"] == "assistant":
                uses = [block for block in blocks if block["type"] == "tool_use"]
                calls = [_tool_call(b["id"], b["name"], json.dumps(b["input"])) for b in uses]
                said = {"role": "assistant", "content": text_of(blocks) or None}
                found.append(said | {"tool_calls": calls} if calls else said)
                continue
            found += [
                {"role": "tool", "tool_call_id": b["tool_use_id"], "content": text_of(b["content"])}
                if b["type"] == "tool_result"
                else {"role": message["role"], "content": b["text"]}
                for b in blocks
            ]
        return found

    def request_errors(self, body: Json, headers: Mapping[str, str]) -> Iterator[str]:
        if "anthropic-version" not in headers:
            yield "anthropic-version: header is required"
        if "max_tokens" not in body:
            yield "max_tokens: Field required"
        for name in body.keys() & {"stream_options", "reasoning_effort", "response_format"}:
            yield f"{name}: Extra inputs are not permitted"
        if body.get("thinking") and body.get("temperature", 1) != 1:
            yield "`temperature` may only be set to 1 when thinking is enabled."
        if any("input_schema" not in tool for tool in body.get("tools", [])):
            yield "tools.0.input_schema: Field required"
        messages = body.get("messages", [])
        if {message["role"] for message in messages} - {"user", "assistant"}:
            yield 'messages: Unexpected role. Use the top-level "system" parameter.'
        if messages and messages[-1]["role"] != "user":
            yield "The conversation must end with a user message."
        blocks = [block for message in messages for block in _blocks(message)]
        if sum("cache_control" in each for each in (*blocks, *body.get("system", ()))) > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        for block in blocks:
            yield from self._block_errors(block, body["model"])

    def _block_errors(self, block: Json, model: str) -> Iterator[str]:
        match block["type"]:
            case "text" if not block["text"].strip():
                yield "messages: text content blocks must contain non-whitespace text"
            case "thinking" if block.get("signature") != _signature(model, block["thinking"]):
                yield "messages: Invalid `signature` in `thinking` block"
            case "tool_use" if not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
                yield "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            case "tool_use" if not isinstance(block["input"], dict):
                yield "tool_use.input: Input should be a valid dictionary"

    def response(self, turn: ScriptedTurn) -> Json:
        thought = _thought(turn)
        signature = _signature(turn.model, thought)
        content: list[Json] = [{"type": "thinking", "thinking": thought, "signature": signature}]
        content += [{"type": "text", "text": turn.text}] if turn.text else []
        for call in turn.calls:
            use = {"type": "tool_use", "id": call["id"], "name": call["name"]}
            content.append(use | {"input": _parsed_if_valid(call["arguments"])})
        usage = {
            "input_tokens": turn.prompt_tokens - turn.cached_tokens,
            "cache_read_input_tokens": turn.cached_tokens,
            "output_tokens": turn.completion_tokens,
        }
        identity = {"id": "scripted", "type": "message", "role": "assistant", "model": turn.model}
        reason = "tool_use" if turn.calls else "end_turn"
        return identity | {"content": content, "stop_reason": reason, "usage": usage}

    def events(self, response: Json, body: Json) -> Iterator[Json]:
        usage = response["usage"]
        begun: Json = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": response | begun}
        yield {"type": "ping"}
        for index, block in enumerate(response["content"]):
            empty, deltas = _in_deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": response["stop_reason"]}
        yield {
            "type": "message_delta",
            "delta": ending,
            "usage": {"output_tokens": usage["output_tokens"]},
        }
        yield {"type": "message_stop"}


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _parsed_if_valid(arguments: str) -> Any:
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def _in_deltas(block: Json) -> tuple[Json, list[Json]]:
    """The fields that are empty when the block starts, and the deltas that fill them."""
    if block["type"] == "tool_use":
        written = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        return {"input": {}}, [
            {"type": "input_json_delta", "partial_json": h} for h in _halves(written)
        ]
    field = block["type"]
    deltas = [{"type": f"{field}_delta", field: half} for half in _halves(block[field])]
    if field == "text":
        return {"text": ""}, deltas
    deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return {"thinking": "", "signature": ""}, deltas


ProtocolEndpoint = ChatEndpoint | ResponsesEndpoint | MessagesEndpoint
ENDPOINTS: tuple[ProtocolEndpoint, ...] = (ChatEndpoint(), ResponsesEndpoint(), MessagesEndpoint())


def history_errors(messages: list[Json]) -> Iterator[str]:
    """Every vendor requires exactly one result for each tool call before the next turn."""
    unanswered: list[str] = []
    for message in messages:
        if message["role"] != "tool":
            if unanswered:
                break
            yield from _call_errors(message.get("tool_calls") or [])
            unanswered = [tool_call.get("id") for tool_call in message.get("tool_calls") or []]
        elif message.get("tool_call_id") in unanswered:
            unanswered.remove(message["tool_call_id"])
        else:
            yield "A message with role 'tool' must answer a preceding message with 'tool_calls'."
    if unanswered:
        yield f"These tool calls have no message with role 'tool' that answers them: {unanswered}."


def _call_errors(tool_calls: list[Json]) -> Iterator[str]:
    if len({c["id"] for c in tool_calls if c.get("id")}) != len(tool_calls):
        yield "Each tool call needs an id of its own."
    for tool_call in tool_calls:
        try:
            json.loads(tool_call["function"]["arguments"])
        except (ValueError, TypeError):
            yield "The arguments of a tool call must be a string of valid JSON."
