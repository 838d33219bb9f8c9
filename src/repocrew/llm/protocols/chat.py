"""OpenAI's Chat Completions, as the many compatible endpoints speak it."""

from collections.abc import Sequence
from io import StringIO
from typing import Any

from repocrew.llm.completion import Completion, CompletionRequest, TokenUsage, reported
from repocrew.llm.messages import ChatMessage, Json

ANSWER_KEY = "choices"

# A stream sends these fields in fragments, and any other field whole.
_FRAGMENTED = {"arguments", "reasoning", "reasoning_content", "refusal", "summary", "text"}
_KNOWN_FIELDS = {"role", "content", "tool_calls", "function_call", "refusal", "native"}
# Gemini accepts this in place of a signature on a call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(request: CompletionRequest) -> Json:
    schema = {"name": "output", "schema": request.output_schema}
    output_format = {"type": "json_schema", "json_schema": schema}
    streams = "stream" not in request.unsupported
    streams_usage = streams and "stream_options" not in request.unsupported
    fields = {
        "model": request.model,
        "stream": streams or None,
        "stream_options": {"include_usage": True} if streams_usage else None,
        "temperature": request.temperature,
        "reasoning_effort": request.reasoning_effort,
        "response_format": output_format if request.output_schema else None,
        **dict([request.output_cap] if request.output_cap else []),
        "tools": list(request.tools) or None,
        "messages": _messages(request.messages, request.unsupported),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _messages(messages: Sequence[ChatMessage], unsupported: frozenset[str]) -> list[Json]:
    sent: list[Any] = [
        {k: v for k, v in each.items() if k != "native"} if "native" in each else each
        for each in messages
    ]
    if "unsigned_calls" in unsupported:
        sent = list(map(_signed, sent))
    return _alternating(sent) if "free_role_order" in unsupported else sent


def _signed(message: Json) -> Json:
    if not message.get("tool_calls"):
        return message
    first, *others = message["tool_calls"]
    return message | {"tool_calls": [{"extra_content": _NO_SIGNATURE} | first, *others]}


def _alternating(messages: list[Json]) -> list[Json]:
    """Some chat templates take a user message only at the start or after the assistant's."""
    sent: list[Json] = []
    for message in messages:
        if message["role"] == "user" and sent and sent[-1]["role"] in ("user", "tool"):
            sent.append({"role": "assistant", "content": "Understood."})
        sent.append(message)
    return sent


def read(response: Json, model: str) -> Completion | None:
    choice = next(iter(response.get("choices") or ()), None) or {}
    reason = f"{choice.get('finish_reason')} {choice.get('native_finish_reason')}".lower()
    is_malformed = "malformed" in reason or "unexpected_tool_call" in reason
    is_cut = choice.get("finish_reason") in ("length", "content_filter")
    message = choice.get("message")
    if not (is_malformed or is_cut) and (message is None or reason.startswith("error")):
        return None
    message = message or {}
    is_cut = is_cut or bool(message.get("refusal"))
    return Completion(
        text=_joined(message.get("content")) or _joined(message.get("refusal")),
        tool_calls=_tool_calls(message),
        opaque={k: v for k, v in message.items() if k not in _KNOWN_FIELDS and v is not None},
        ending="malformed_call" if is_malformed else "cut_short" if is_cut else "complete",
        usage=_usage(response.get("usage")),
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


def _tool_calls(message: Json) -> list[Json]:
    match message:
        case {"tool_calls": [_, *_] as calls}:
            return [c for c in calls if isinstance(c, dict) and isinstance(c.get("function"), dict)]
        case {"function_call": dict() as function}:
            return [{"function": function}]
    return []


def _usage(usage: Any) -> TokenUsage:
    prompt, completion = reported(usage, "prompt_tokens"), reported(usage, "completion_tokens")
    # Gemini bills its thinking, but shows it only in the total.
    hidden = reported(usage, "total_tokens") - prompt if prompt else 0
    return TokenUsage(
        prompt=prompt,
        completion=max(completion, hidden),
        cache_read=reported(
            usage, "prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens"
        ),
        cache_write=reported(
            usage, "prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens"
        ),
    )


class ChatAssembler:
    """The SDK's accumulator needs an `index` on every call, and joins repeated ids and roles."""

    def __init__(self) -> None:
        self.finished = False
        self._usage: Json = {}
        self._choice: Json = {}
        self._message: Json = {}
        self._text = StringIO()
        self._calls: list[Json] = []
        self._calls_by_index: dict[object, Json] = {}
        self._details: list[Json] = []

    def add(self, event: Json) -> None:
        for choice in (event.get("choices") or [])[:1]:
            delta = dict(choice.get("delta") or {})
            self._text.write(_joined(delta.pop("content", None)))
            for call in delta.pop("tool_calls", None) or ():
                self._add_call(call)
            for detail in delta.pop("reasoning_details", None) or ():
                self._add_detail(detail)
            _merge(self._message, delta)
            self._choice |= {key: value for key, value in choice.items() if value}
            self.finished = self.finished or bool(choice.get("finish_reason"))
        # The usage comes last, but some endpoints repeat it in every event.
        self.finished = self.finished or bool(event.get("usage") and not event.get("choices"))
        # Kimi puts the usage in the choice.
        self._usage = event.get("usage") or self._choice.get("usage") or self._usage

    def _add_call(self, fragment: Json) -> None:
        """Gemini omits `index`, or gives every call the same one, so a new id starts a new call."""
        index = fragment.pop("index", None)
        call = self._calls_by_index.get(index)
        has_name = bool((fragment.get("function") or {}).get("name"))
        has_new_id = call and fragment.get("id") not in (None, "", call.get("id"))
        is_unnumbered = index is None and not fragment.get("id")
        if call is None or (has_name and (has_new_id or is_unnumbered)):
            call = self._calls_by_index[index] = {}
            self._calls.append(call)
        _merge(call, fragment)

    def _add_detail(self, fragment: Json) -> None:
        """OpenRouter streams a block of reasoning in fragments, with its signature in the last."""
        last = self._details[-1] if self._details else {}
        is_same = all(fragment.get(key) == last.get(key) for key in ("type", "index"))
        if not (last and is_same) or "data" in fragment or last.get("signature"):
            self._details.append({})
        _merge(self._details[-1], fragment)

    def response(self) -> Json:
        message = self._message | {"content": self._text, "tool_calls": self._calls}
        if self._details:
            message["reasoning_details"] = self._details
        choices = [self._choice | {"message": message}] if self._choice else []
        return {"choices": choices, "usage": self._usage}


def _merge(whole: Json, fragment: Json) -> None:
    for key, value in fragment.items():
        if isinstance(value, str) and key in _FRAGMENTED:
            whole.setdefault(key, StringIO()).write(value)
        elif isinstance(value, dict) and key != "arguments":
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            whole.setdefault(key, []).extend(value)
        elif value is not None and (value != "" or key not in whole):
            whole[key] = value
