"""A session as it is stored. Later releases must read these, so a new field needs a default."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from repocrew.agents.definition import AgentDefinition
from repocrew.triggers.events import Event, Pull, Repository
from repocrew.triggers.matching import Trigger

State = Literal["queued", "running", "waiting_approval", "completed"]
Conclusion = Literal["success", "failure", "cancelled", "timed_out", "rejected", "budget_exceeded"]

LIVE: tuple[State, ...] = ("queued", "running", "waiting_approval")


class Standing(BaseModel, frozen=True):
    """On whose authority a session acts."""

    person: str
    restricted: bool = False
    # The item's text, or that of the issue it grew from, is an outsider's.
    outsider_item: bool = False


class Origin(BaseModel, frozen=True):
    """Why a session exists."""

    event: Event
    trigger: Trigger
    standing: Standing
    task: str = ""
    # The default branch as the session began; None in an empty repository.
    commit: str | None = None
    # A branch or commit to work on, for a session without a pull request.
    ref: str | None = None
    delivery_id: str | None = None
    # How many sessions in a row bots have started, this one included.
    bot_streak: int = 0
    # The sessions that delegated to this one, outermost first.
    callers: tuple[int, ...] = ()


class Posted(BaseModel, frozen=True):
    """Something we wrote on GitHub."""

    kind: Literal["comment", "review_comment", "review", "issue", "pull_request", "check"]
    id: int
    url: str = ""
    node_id: str = ""
    created_at: datetime | None = None


class Reply(BaseModel, frozen=True):
    """A post on the session's own item, kept so that the receipt can be folded into it."""

    key: str
    posted: Posted
    body: str
    has_receipt: bool = False


class Progress(BaseModel):
    """What a session's tools have done. It is saved with each step of the transcript."""

    # The pull request as the session reads it.
    pull: Pull | None = None
    # The commit that pending edits lie on.
    base: str | None = None
    # Where commits go, and the branch that this one was cut from.
    branch: str = ""
    cut_from: str = ""
    commits: list[str] = []
    opened_pull: int | None = None
    commands: list[str] = []
    unread_files: list[str] = []
    last_reply: Reply | None = None
    reviewed: bool = False
    # What the check run says of the review, and whether it found anything.
    summary: str = ""
    findings: int = 0
    verdict: str | None = None
    # Lines for the receipt.
    notes: list[str] = []
    approved_all: bool = False
    seconds: float = 0
    # Rises when the session is continued, so that it may post the same text again.
    instruction: int = 0
    # Rises with each check run that completes.
    checks: int = 0

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class Session(BaseModel, frozen=True):
    id: int
    # Makes its markers unguessable, and unlike those of any other database.
    token: str
    repository: Repository
    agent: str
    definition: AgentDefinition
    origin: Origin
    progress: Progress
    number: int | None
    opened_pull: int | None
    parent_id: int | None
    state: State
    conclusion: Conclusion | None
    reason: str
    verdict: str | None
    reported: bool
    round: int
    lease: int
    tokens: int
    cost_cents: float
    cost_known: bool
    tokens_before: int
    cost_cents_before: float
    created_at: datetime
    ended_at: datetime | None

    @property
    def is_live(self) -> bool:
        return self.state in LIVE
