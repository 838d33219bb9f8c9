"""One module for each protocol, behind one small interface."""

from typing import Protocol

from repocrew.llm.completion import Completion, CompletionRequest
from repocrew.llm.connector import ProtocolName
from repocrew.llm.messages import Json
from repocrew.llm.protocols import anthropic, chat, responses


class StreamAssembler(Protocol):
    """Builds, from a stream's events, the response that the endpoint gives without streaming."""

    #: An event has said that the answer is whole.
    finished: bool

    def add(self, event: Json) -> None: ...

    def response(self) -> Json: ...


class WireFormat(Protocol):
    #: The key under which a response holds the answer.
    ANSWER_KEY: str

    def body(self, request: CompletionRequest) -> Json: ...

    def read(self, response: Json, model: str) -> Completion | None:
        """None if the response holds no answer."""


FORMATS: dict[ProtocolName, WireFormat] = {
    "chat": chat,
    "responses": responses,
    "anthropic": anthropic,
}
ASSEMBLERS: dict[ProtocolName, type[StreamAssembler]] = {
    "chat": chat.ChatAssembler,
    "responses": responses.ResponsesAssembler,
    "anthropic": anthropic.MessagesAssembler,
}
