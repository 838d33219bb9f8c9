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
    """Says on whose authority a session acts."""

    person: str
    # If the admin token started the session, `person` is not a GitHub login.
    by_operator: bool = False
    restricted: bool = False
    # An outsider wrote the item, or the issue that the item came from.
    outsider_item: bool = False


class Origin(BaseModel, frozen=True):
    """Records the event and the trigger that started a session."""

    event: Event
    trigger: Trigger
    standing: Standing
    task: str = ""
    # This is the default branch's commit at the start, or None in an empty repository.
    commit: str | None = None
    # A session without a pull request may work on this branch and commit instead.
    ref: str | None = None
    ref_commit: str | None = None
    # The agent itself opened this pull request, so its commits go onto that branch.
    own_pull: bool = False
    delivery_id: str | None = None
    # This counts the consecutive sessions that bots have started, including this one.
    bot_streak: int = 0
    # The sessions that delegated to this one, outermost first.
    callers: tuple[int, ...] = ()
    # This is the id of the tool call with which the last caller delegated.
    call_id: str = ""
    # The session that this one repeats.
    rerun_of: int | None = None
    # This session was running when the mention came, so its model may be given the mention.
    steers: int | None = None
    # This session cancelled a live one of the same agent on the pull request.
    supersedes: bool = False


class Posted(BaseModel, frozen=True):
    """Identifies something that we posted on GitHub."""

    id: int
    # Only a new issue or pull request has a number.
    number: int | None = None
    url: str = ""
    node_id: str = ""
    created_at: datetime | None = None


class Reply(BaseModel, frozen=True):
    """A post on the session's own item. It is kept so that the receipt can be added to it."""

    key: str
    posted: Posted
    body: str
    has_receipt: bool = False


class FileRead(BaseModel, frozen=True):
    """What the model has been shown of one file."""

    lines: int
    # The first and last line of each stretch that it has not seen.
    unread: list[tuple[int, int]] = []
    # Something in the file was shown as an escape or as `[redacted]`.
    had_stand_ins: bool = False


class Progress(BaseModel):
    """What a session's tools have done. It is saved with each step of the transcript."""

    # This is the snapshot of the pull request that the session works from.
    pull: Pull | None = None
    # The pending edits apply to this commit.
    base: str | None = None
    # A pending merge: the common ancestor, and the commit that is being merged into `base`.
    merging: tuple[str, str] | None = None
    # Commits go to `branch`, which was created from `cut_from`.
    branch: str = ""
    cut_from: str = ""
    commits: list[str] = []
    # The session has committed to its own branch, which has no pull request yet.
    needs_pull: bool = False
    opened_pull: int | None = None
    # These review threads are resolved when the pending edits, which fix them, are committed.
    threads_to_resolve: list[str] = []
    # The first prompt includes this summary of the earlier sessions that this one takes over.
    handover: str = ""
    # These mentions reached the running model. Each key is the session queued for the mention.
    steered_by: dict[int, Event] = {}
    # These sessions from `steered_by` stay queued until the model has answered their mention.
    unanswered_steering: list[int] = []
    commands: list[str] = []
    # This node holds the session's sandbox folder, so later rounds should run there.
    node: str | None = None
    files_read: dict[str, FileRead] = {}
    unread_files: list[str] = []
    # Digests of the path-scoped rules that the model has been given.
    rules_given: list[str] = []
    # The model missed part of its prompt, or was cut off.
    incomplete: bool = False
    last_reply: Reply | None = None
    reviewed: bool = False
    # Why GitHub refused the review. Unless a later one is posted, the session fails.
    review_refusal: str = ""
    # The check run shows the review's summary and its number of findings.
    summary: str = ""
    findings: int = 0
    verdict: str | None = None
    # These lines are added to the receipt.
    notes: list[str] = []
    # Why a running session makes no progress, such as a model's rate limit. Empty if it does.
    waiting_for: str = ""
    approved_all: bool = False
    seconds: float = 0
    # This rises each time the session is continued, so that it may post the same text again.
    instruction: int = 0

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def continued(self) -> "Progress":
        """Keep the work done so far, and reset what belonged to the previous instruction."""
        work = {"pull", "base", "branch", "cut_from", "commits", "needs_pull", "opened_pull"}
        work |= {"merging", "steered_by", "commands", "files_read", "unread_files", "rules_given"}
        kept = self.model_dump(include=work | {"threads_to_resolve", "handover"})
        return Progress(**kept, instruction=self.instruction + 1)


def budgeted_tokens(tokens: int, cached_tokens: int) -> int:
    """A cached token costs about a tenth of the price, so it counts a tenth against a budget."""
    return tokens - cached_tokens + cached_tokens // 10


class Session(BaseModel, frozen=True):
    id: int
    # This random value makes the session's markers unguessable and unique across databases.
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
        """Whether the answer goes to the waiting parent session instead of to GitHub."""
        return self.parent_id is not None and not self.definition.background

    @property
    def shares_callers_work(self) -> bool:
        """Whether the session uses its parent's pending edits and branch."""
        return self.parent_id is not None and not self.definition.works_apart
