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
    # Started with the admin token, so `person` is no GitHub login.
    by_operator: bool = False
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
    # The branch to work on instead, and its commit, for a session without a pull request.
    ref: str | None = None
    ref_commit: str | None = None
    # The agent itself opened this pull request, so its commits go onto that branch.
    own_pull: bool = False
    delivery_id: str | None = None
    # How many sessions in a row bots have started, this one included.
    bot_streak: int = 0
    # The sessions that delegated to this one, outermost first.
    callers: tuple[int, ...] = ()
    # The call by which the last of them did so.
    call_id: str = ""
    # The session that this one repeats.
    rerun_of: int | None = None


class Posted(BaseModel, frozen=True):
    """Something we wrote on GitHub."""

    id: int
    # Of a new issue or pull request.
    number: int | None = None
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
    # It has committed to a branch of its own, for which no pull request exists.
    needs_pull: bool = False
    opened_pull: int | None = None
    commands: list[str] = []
    unread_files: list[str] = []
    # The model missed part of its prompt, or was cut off.
    incomplete: bool = False
    last_reply: Reply | None = None
    reviewed: bool = False
    # What the check run says of the review, and whether it found anything.
    summary: str = ""
    findings: int = 0
    verdict: str | None = None
    # Lines for the receipt.
    notes: list[str] = []
    # Why a running session makes no progress, such as a model's rate limit. Empty if it does.
    waiting_for: str = ""
    approved_all: bool = False
    seconds: float = 0
    # Rises when the session is continued, so that it may post the same text again.
    instruction: int = 0

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def continued(self) -> "Progress":
        """Keeps the work, and forgets what belonged to the last instruction."""
        work = {"pull", "base", "branch", "cut_from", "commits", "needs_pull", "opened_pull"}
        kept = self.model_dump(include=work | {"commands", "unread_files"})
        return Progress(**kept, instruction=self.instruction + 1)


def budgeted_tokens(tokens: int, cached_tokens: int) -> int:
    """What tokens count against a budget. A cached one counts a tenth, as it costs about that."""
    return tokens - cached_tokens + cached_tokens // 10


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
    cached_tokens: int = 0
    cost_cents: float
    cost_known: bool
    tokens_before: int
    cost_cents_before: float
    created_at: datetime
    ended_at: datetime | None

    @property
    def is_live(self) -> bool:
        return self.state in LIVE

    @property
    def answers_a_caller(self) -> bool:
        """Its answer goes to the session that waits for it, and not to GitHub."""
        return self.parent_id is not None and not self.definition.background

    @property
    def shares_callers_work(self) -> bool:
        """Its pending edits and its branch are those of the session that waits for it."""
        return self.parent_id is not None and not self.definition.works_apart
