"""The types of what is sent to a model.

They have the form of Chat Completions, which is also how transcripts store them. The other
protocols are translated from it.
"""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]


class SystemMessage(TypedDict):
    role: Literal["system"]
    content: str


class UserMessage(TypedDict):
    role: Literal["user"]
    content: str


class FunctionCall(TypedDict):
    name: str
    #: A JSON object, as text.
    arguments: str


class ToolCallMessagePart(TypedDict):
    id: str
    type: Literal["function"]
    function: FunctionCall


class NativeParts(TypedDict):
    """An answer's parts in its own protocol. Only the model that wrote them accepts them back."""

    protocol: str
    model: str
    #: Reasoning is kept whole. Text and tool calls keep only their place and their ids.
    parts: list[Json]


class AssistantMessage(TypedDict):
    """It may also hold an endpoint's own fields, such as `reasoning_content`."""

    role: Literal["assistant"]
    content: str | None
    tool_calls: NotRequired[list[ToolCallMessagePart]]
    native: NotRequired[NativeParts]


class ToolMessage(TypedDict):
    role: Literal["tool"]
    tool_call_id: str
    content: str


ChatMessage = SystemMessage | UserMessage | AssistantMessage | ToolMessage


class FunctionDeclaration(TypedDict):
    name: str
    description: str
    #: A JSON schema.
    parameters: Json


class ToolDeclaration(TypedDict):
    type: Literal["function"]
    function: FunctionDeclaration


def calls_in(message: ChatMessage) -> list[ToolCallMessagePart]:
    return (message.get("tool_calls") or []) if message["role"] == "assistant" else []


def without_reasoning(message: ChatMessage) -> ChatMessage:
    """The message with only its text and its tool calls."""
    if message["role"] != "assistant":
        return message
    plain: AssistantMessage = {"role": "assistant", "content": message.get("content")}
    if calls := calls_in(message):
        plain["tool_calls"] = [
            {"id": call["id"], "type": "function", "function": call["function"]} for call in calls
        ]
    return plain
