"""What a Python agent's process may send. Its code can write anything, so all of it is checked."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from repocrew.tools.tool import Json

_ToolName = Annotated[str, Field(pattern=r"^[\w.-]{1,200}$")]


class _Located(BaseModel, frozen=True):
    # Where the code is in factory.py.
    line: Annotated[int, Field(gt=0, lt=2**31)] | None


class ToolRequest(_Located, frozen=True):
    kind: Literal["tool"]
    name: _ToolName
    arguments: Json


class _ToolCall(BaseModel, frozen=True, extra="allow"):
    id: str


# Endpoints want their own fields back, such as the signatures of thoughts.
class _Message(BaseModel, frozen=True, extra="allow"):
    role: Literal["system", "user", "assistant", "tool"]
    # Text only: an image's URL would have the endpoint fetch what the sandbox may not.
    content: str | None = None
    tool_calls: list[_ToolCall] = []


class _Function(BaseModel, frozen=True):
    name: _ToolName
    description: str
    parameters: Json


class ChatRequest(_Located, frozen=True):
    kind: Literal["model"]
    messages: Annotated[list[_Message], Field(min_length=1)]
    # The forge's tools, and the agent's own.
    tools: list[_ToolName]
    functions: list[_Function]
    output_schema: Json | None


class Returned(_Located, frozen=True):
    kind: Literal["returned"]
    answer: str


class Raised(_Located, frozen=True):
    kind: Literal["raised"]
    error: Annotated[str, Field(max_length=5_000)]


class LineReport(_Located, frozen=True):
    """The answer to "where"."""

    kind: Literal["here"]


ForgeRequest = ToolRequest | ChatRequest
ProcessMessage = ForgeRequest | Returned | Raised | LineReport
PROCESS_MESSAGE: TypeAdapter[ProcessMessage] = TypeAdapter(
    Annotated[ProcessMessage, Field(discriminator="kind")]
)
LOCATED = TypeAdapter(_Located)
