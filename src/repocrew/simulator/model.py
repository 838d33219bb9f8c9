"""A model endpoint whose answers a function decides. It speaks all three protocols.

async with ScriptedModel(lambda request: say("Looks good.")) as model:
    ...  # point a connector at model.url
"""

import inspect
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Self

from aiohttp import web

from repocrew.simulator.errors import Json
from repocrew.simulator.model_protocols import (
    ENDPOINTS,
    ProtocolEndpoint,
    ScriptedTurn,
    history_errors,
    text_of,
)


@dataclass(frozen=True)
class ModelRequest:
    body: Json
    headers: Mapping[str, str]
    size: int
    protocol: str
    #: In the form of Chat Completions, whatever the protocol.
    messages: list[Json]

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
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self) -> str:
        """The content of every message."""
        return "\n".join(map(_content, self.messages))

    @property
    def prompt_json(self) -> str:
        """The parts that a prompt cache compares, in order and without the cache marks."""
        parts = [self.body.get(k) for k in ("tools", "system", "instructions", "messages", "input")]
        text = json.dumps(
            [part for part in parts if part], ensure_ascii=False, separators=(",", ":")
        )
        return text.replace(',"cache_control":{"type":"ephemeral"}', "").removesuffix("]]")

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
    """A whole response. A string body is sent unchanged, and anything else as JSON."""

    body: Json | str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class EventStream:
    """Server-sent events exactly as given. Between two events, an awaitable is waited for."""

    events: Sequence[Json | Awaitable[object]]


#: A list is one turn, with several calls or with text and calls.
Reply = Say | Call | Raw | EventStream | Sequence[Say | Call]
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
    """Serves on loopback while entered. `respond` may be replaced at any time.

    With `caches`, the prefix that a request shares with the previous one is reported as cached.
    """

    def __init__(
        self,
        respond: Respond,
        *,
        models: Sequence[str] = ("scripted",),
        port: int = 0,
        record: bool = True,
        streams: bool = True,
        caches: bool = False,
    ) -> None:
        self.respond = respond
        self.models = models
        self.requests: list[ModelRequest] = []
        self.streams = streams
        self.caches = caches
        self._cached = ""
        self._turn_numbers = count(1)
        self._port = port
        self._record = record
        self._call_numbers = count(1)
        app = web.Application(client_max_size=64 * 2**20)
        for endpoint in ENDPOINTS:
            app.router.add_post(f"/v1/{endpoint.path}", partial(self._complete, endpoint))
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

    async def _complete(self, endpoint: ProtocolEndpoint, http: web.Request) -> web.StreamResponse:
        data = await http.read()
        body = json.loads(data)
        request = ModelRequest(
            body, http.headers.copy(), len(data), endpoint.name, endpoint.messages(body)
        )
        if self._record:
            self.requests.append(request)
        if error := next(_request_errors(endpoint, request), None):
            return _raw_response(http_error(400, error, type="invalid_request_error"))
        pending = self.respond(request)
        reply = await pending if inspect.isawaitable(pending) else pending
        if isinstance(reply, Raw):
            return _raw_response(reply)
        if isinstance(reply, EventStream):
            return await _paced_response(reply, http)
        response = endpoint.response(self._turn(reply, request))
        if not (self.streams and body.get("stream")):
            return web.json_response(response)
        events = b"".join(map(_encoded, endpoint.events(response, body)))
        ending = b"data: [DONE]\n\n" if endpoint.name == "chat" else b""
        return web.Response(body=events + ending, content_type="text/event-stream")

    def _turn(
        self, reply: Say | Call | Sequence[Say | Call], request: ModelRequest
    ) -> ScriptedTurn:
        parts = [reply] if isinstance(reply, Say | Call) else reply
        calls = [self._tool_call(part) for part in parts if isinstance(part, Call)]
        text = "\n".join(part.text for part in parts if isinstance(part, Say))
        return ScriptedTurn(
            number=next(self._turn_numbers),
            model=request.body["model"],
            text=text,
            calls=calls,
            prompt_tokens=request.size // 4,
            completion_tokens=len(str([text, calls])) // 4,
            cached_tokens=min(self._read_cache(request), request.size) // 4,
        )

    def _read_cache(self, request: ModelRequest) -> int:
        """Returns the length of the prefix that counts as cached."""
        if not self.caches:
            return 0
        # Anthropic caches only what is marked.
        if request.protocol == "anthropic" and "cache_control" not in str(request.body):
            return 0
        earlier, self._cached = self._cached, request.prompt_json
        return len(os.path.commonprefix([earlier, self._cached]))  # noqa: RUF071

    def _tool_call(self, part: Call) -> Json:
        given = part.arguments
        arguments = given if isinstance(given, str) else json.dumps(given)
        return {"id": f"call_{next(self._call_numbers)}", "name": part.name, "arguments": arguments}


def _raw_response(raw: Raw) -> web.Response:
    if isinstance(raw.body, str):
        return web.Response(text=raw.body, status=raw.status, headers=raw.headers)
    return web.json_response(raw.body, status=raw.status, headers=raw.headers)


async def _paced_response(stream: EventStream, http: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    for event in stream.events:
        await (response.write(_encoded(event)) if isinstance(event, dict) else event)
    return response


def _encoded(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _content(message: Json) -> str:
    return text_of(message.get("content"))


def _request_errors(endpoint: ProtocolEndpoint, request: ModelRequest) -> Iterator[str]:
    """Yields the reasons for which a real endpoint would refuse the request."""
    if not request.body.get("model") or not request.messages:
        yield "'model' and 'messages' are required."
    if request.body.get("tools") == []:
        yield "'tools' must not be an empty array."
    yield from endpoint.request_errors(request.body, request.headers)
    yield from history_errors(request.messages)
