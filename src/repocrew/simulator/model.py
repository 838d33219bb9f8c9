"""An OpenAI-compatible endpoint whose answers a function decides.

async with ScriptedModel(lambda request: say("Looks good.")) as model:
    ...  # point a connector at model.url
"""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

from aiohttp import web

Json = dict[str, Any]


@dataclass(frozen=True)
class ModelRequest:
    body: Json
    headers: Mapping[str, str]
    size: int

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def turn(self) -> int:
        """How many times the model has answered in this conversation."""
        return len(self._texts("assistant"))

    @property
    def system(self) -> str:
        return "\n".join(self._texts("system"))

    @property
    def prompt(self) -> str:
        """The first user message."""
        return next(iter(self._texts("user")), "")

    @property
    def results(self) -> list[str]:
        return self._texts("tool")

    @property
    def last_result(self) -> str:
        return next(reversed(self.results), "")

    @property
    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self) -> str:
        """The content of every message."""
        return "\n".join(map(_content, self.messages))

    def _texts(self, role: str) -> list[str]:
        return [_content(message) for message in self.messages if message["role"] == role]


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Call:
    name: str
    #: A string is sent as it is, valid or not.
    arguments: Json | str


@dataclass(frozen=True)
class Raw:
    """A whole response: JSON, or text as it is."""

    body: Json | str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


#: A list is one turn, with several calls or with text and calls.
Reply = Say | Call | Raw | Sequence[Say | Call]
Respond = Callable[[ModelRequest], Reply | Awaitable[Reply]]


def say(text: str) -> Say:
    return Say(text)


def call(name: str, /, **arguments: Any) -> Call:
    return Call(name, arguments)


def completion(message: Json, *, finish_reason: str = "stop", usage: Json | None = None) -> Raw:
    """An assistant message exactly as given, with no usage unless that is given too."""
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    body = {"id": "scripted", "object": "chat.completion", "choices": [{"index": 0, **choice}]}
    return Raw(body | {"usage": usage} if usage else body)


def http_error(
    status: int, message: str, *, headers: Mapping[str, str] | None = None, **details: Any
) -> Raw:
    return Raw({"error": {"message": message, **details}}, status, headers or {})


def in_turns(*replies: Reply) -> Respond:
    """One reply for each turn of a conversation. The last is repeated."""
    return lambda request: replies[min(request.turn, len(replies) - 1)]


class ScriptedModel:
    """Serves on loopback while entered. `respond` may be replaced at any time."""

    def __init__(
        self,
        respond: Respond,
        *,
        models: Sequence[str] = ("scripted",),
        port: int = 0,
        record: bool = True,
    ) -> None:
        self.respond = respond
        self.models = models
        self.requests: list[ModelRequest] = []
        self._port = port
        self._record = record
        self._call_numbers = count(1)
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", self._list_models)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}/v1"

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        self._port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _list_models(self, _: web.Request) -> web.Response:
        listed = [{"id": name, "object": "model"} for name in self.models]
        return web.json_response({"object": "list", "data": listed})

    async def _complete(self, http_request: web.Request) -> web.Response:
        data = await http_request.read()
        request = ModelRequest(json.loads(data), http_request.headers.copy(), len(data))
        if self._record:
            self.requests.append(request)
        if fault := next(_faults(request.body), None):
            raw = http_error(400, fault, type="invalid_request_error")
        else:
            reply = self.respond(request)
            raw = self._raw(await reply if inspect.isawaitable(reply) else reply, request)
        if isinstance(raw.body, str):
            return web.Response(text=raw.body, status=raw.status, headers=raw.headers)
        return web.json_response(raw.body, status=raw.status, headers=raw.headers)

    def _raw(self, reply: Reply, request: ModelRequest) -> Raw:
        if isinstance(reply, Raw):
            return reply
        parts = [reply] if isinstance(reply, Say | Call) else reply
        calls = [self._tool_call(part) for part in parts if isinstance(part, Call)]
        text = "\n".join(part.text for part in parts if isinstance(part, Say))
        message: Json = (
            {"content": text or None, "tool_calls": calls} if calls else {"content": text}
        )
        usage = {"prompt_tokens": request.size // 4, "completion_tokens": len(str(message)) // 4}
        usage["total_tokens"] = sum(usage.values())
        return completion(message, finish_reason="tool_calls" if calls else "stop", usage=usage)

    def _tool_call(self, part: Call) -> Json:
        arguments = (
            part.arguments if isinstance(part.arguments, str) else json.dumps(part.arguments)
        )
        function = {"name": part.name, "arguments": arguments}
        return {"id": f"call_{next(self._call_numbers)}", "type": "function", "function": function}


def _content(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _faults(body: Json) -> Iterator[str]:
    """What real endpoints refuse."""
    if not body.get("model") or not body.get("messages"):
        yield "'model' and 'messages' are required."
    if body.get("tools") == []:
        yield "'tools' must not be an empty array."
    unanswered: list[str] = []
    for message in body.get("messages", []):
        if message["role"] != "tool":
            if unanswered:
                break
            yield from _message_faults(message)
            unanswered = [tool_call.get("id") for tool_call in message.get("tool_calls") or []]
        elif message.get("tool_call_id") in unanswered:
            unanswered.remove(message["tool_call_id"])
        else:
            yield "A message with role 'tool' must answer a preceding message with 'tool_calls'."
    if unanswered:
        yield f"These tool calls have no message with role 'tool' that answers them: {unanswered}."


def _message_faults(message: Json) -> Iterator[str]:
    tool_calls = message.get("tool_calls")
    if tool_calls == []:
        yield "'tool_calls' must not be an empty array."
    if message.get("content") is None and not tool_calls:
        yield "A message without 'tool_calls' needs 'content'."
    if len({c["id"] for c in tool_calls or [] if c.get("id")}) != len(tool_calls or []):
        yield "Each tool call needs an id of its own."
    for tool_call in tool_calls or []:
        try:
            json.loads(tool_call["function"]["arguments"])
        except (ValueError, TypeError):
            yield "The arguments of a tool call must be a string of valid JSON."
