"""The steps of a transcript. Later releases must read these, so a new field needs a default."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from repocrew.llm.answer import Answer, Call
from repocrew.store.models import Conclusion


class Prompt(BaseModel, frozen=True):
    kind: Literal["prompt"] = "prompt"
    system: str
    user: str


class Turn(BaseModel, frozen=True):
    """What the model answered in the conversation."""

    kind: Literal["answer"] = "answer"
    answer: Answer


class SideCall(BaseModel, frozen=True):
    """What the model answered to a hook, or to a Python agent."""

    kind: Literal["aside"] = "aside"
    key: str
    # Of the request, so that a replay which asks something else is noticed.
    digest: str
    answer: Answer


class Message(BaseModel, frozen=True):
    """Something said to the model after the prompt."""

    kind: Literal["message"] = "message"
    text: str
    reason: Literal[
        "instruction", "last_turn", "empty_answer", "sent_on", "broken_call", "no_review"
    ]


class OwnCall(BaseModel, frozen=True):
    """A call that the session makes for itself, outside the conversation."""

    kind: Literal["call"] = "call"
    call: Call


class Started(BaseModel, frozen=True):
    """A call that must not be run twice has begun."""

    kind: Literal["started"] = "started"
    call_id: str


class Result(BaseModel, frozen=True):
    kind: Literal["result"] = "result"
    call_id: str
    name: str
    text: str
    outcome: Literal["done", "error", "rejected"] = "done"


class Asked(BaseModel, frozen=True):
    kind: Literal["approval"] = "approval"
    call_id: str
    approval_id: str
    name: str
    preview: str


class Decided(BaseModel, frozen=True):
    kind: Literal["decision"] = "decision"
    approval_id: str
    approved: bool
    by: str
    note: str = ""


class Window(BaseModel, frozen=True):
    """The endpoint has shown that it takes no more than this."""

    kind: Literal["window"] = "window"
    tokens: int


class Compaction(BaseModel, frozen=True):
    """From here on, the model sees a summary in place of the oldest turns."""

    kind: Literal["compaction"] = "compaction"
    # How many messages after the first prompt are dropped, not counting those dropped before.
    dropped: int
    summary: str
    # The messages that stay lose their middles if they are longer than this.
    clip_bytes: int | None = None


class Stop(BaseModel, frozen=True):
    """The work is over. What follows only tells people so."""

    kind: Literal["stop"] = "stop"
    conclusion: Conclusion
    reason: str
    answer: str = ""


def without_opaque_parts(step: "Step") -> "Step":
    """For showing a step to people. A model's reasoning is stored without being redacted."""
    if isinstance(step, Turn | SideCall):
        return step.model_copy(update={"answer": step.answer.model_copy(update={"opaque": {}})})
    return step


Step = (
    Prompt
    | Turn
    | SideCall
    | Message
    | OwnCall
    | Started
    | Result
    | Asked
    | Decided
    | Window
    | Compaction
    | Stop
)
STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])
