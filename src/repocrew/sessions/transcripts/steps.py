"""The steps of a transcript. Later releases must read these, so a new field needs a default."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from repocrew.llm.answer import Answer, Call
from repocrew.review.merging import CheckedReview
from repocrew.review.planning import ReviewPass
from repocrew.store.models import Conclusion


class _Step(BaseModel, frozen=True):
    # This names a review's pass or check of findings, and is empty in the main conversation.
    conversation: str = Field(default="", exclude_if=lambda name: not name)


class Prompt(_Step, frozen=True):
    kind: Literal["prompt"] = "prompt"
    system: str
    user: str


class Turn(_Step, frozen=True):
    """What the model answered in the conversation."""

    kind: Literal["answer"] = "answer"
    answer: Answer


class SideCall(_Step, frozen=True):
    """What the model answered to a hook, or to a Python agent."""

    kind: Literal["aside"] = "aside"
    key: str
    # The request's digest, so that a replay which asks something else is noticed.
    digest: str
    answer: Answer


class Message(_Step, frozen=True):
    """Something said to the model after the prompt."""

    kind: Literal["message"] = "message"
    text: str
    reason: Literal[
        "instruction",
        "last_turn",
        "empty_answer",
        "sent_on",
        "broken_call",
        "no_review",
        "steering",
        "pending_edits",
    ]


class OwnCall(_Step, frozen=True):
    """A call that the session makes for itself, outside the conversation."""

    kind: Literal["call"] = "call"
    call: Call


class Started(_Step, frozen=True):
    """A call that must not be run twice has begun."""

    kind: Literal["started"] = "started"
    call_id: str


class Result(_Step, frozen=True):
    kind: Literal["result"] = "result"
    call_id: str
    name: str
    text: str
    outcome: Literal["done", "error", "rejected"] = "done"


class Asked(_Step, frozen=True):
    kind: Literal["approval"] = "approval"
    call_id: str
    approval_id: str
    name: str
    preview: str


class Decided(_Step, frozen=True):
    kind: Literal["decision"] = "decision"
    approval_id: str
    approved: bool
    by: str
    note: str = ""


class Window(_Step, frozen=True):
    """The endpoint has shown that its context window is at most this large."""

    kind: Literal["window"] = "window"
    tokens: int


class Compaction(_Step, frozen=True):
    """From here on, the model sees a summary in place of the oldest turns."""

    kind: Literal["compaction"] = "compaction"
    # How many messages after the first prompt are dropped, not counting those dropped before.
    dropped: int
    summary: str
    # The messages that stay lose their middles if they are longer than this.
    clip_bytes: int | None = None


class ReviewPlan(_Step, frozen=True):
    """The passes of a review, each of which becomes a conversation."""

    kind: Literal["review_plan"] = "review_plan"
    passes: tuple[ReviewPass, ...]
    # How many more passes it would take to read everything.
    left_out: int = 0
    # The reason for each changed file that is not reviewed.
    skipped: dict[str, str] = {}
    # The bytes of diff in one pass, and the `Window` that was known when they were chosen.
    room: int
    window: int | None = None
    instruction: int = 0


class ReviewFindings(_Step, CheckedReview, frozen=True):
    """What the checks have left of a call of `submit_review`, and what they have dropped."""

    kind: Literal["findings"] = "findings"
    call_id: str


class Stop(_Step, frozen=True):
    """The work is over. Later steps only report that."""

    kind: Literal["stop"] = "stop"
    conclusion: Conclusion
    reason: str
    answer: str = ""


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
    | ReviewPlan
    | ReviewFindings
    | Stop
)
STEP: TypeAdapter[Step] = TypeAdapter(Annotated[Step, Field(discriminator="kind")])


def without_opaque_parts(step: Step) -> Step:
    """A model's reasoning is stored without being redacted, so people must not be shown it."""
    if isinstance(step, Turn | SideCall):
        return step.model_copy(update={"answer": step.answer.model_copy(update={"opaque": {}})})
    return step
