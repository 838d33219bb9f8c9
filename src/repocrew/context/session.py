"""How a tool or an extension reaches its session."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from repocrew.agents.definition import AgentDefinition
from repocrew.catalog import Crew
from repocrew.context.errors import ToolError
from repocrew.context.participants import Participants
from repocrew.github import Repo
from repocrew.posting.outbox import Outbox
from repocrew.sandbox import Egress
from repocrew.services import Services
from repocrew.settings import Policy
from repocrew.store.models import Progress, Session
from repocrew.triggers.events import Item, Pull
from repocrew.workspace.pull_diff import PullDiff
from repocrew.workspace.pull_head import PullHead
from repocrew.workspace.workspace import Workspace

# How long a sandboxed program may run if no setting limits it.
MAX_RUN_SECONDS = 24 * 60 * 60


@dataclass
class SessionContext:
    services: Services
    # This copy never changes. What changes during a round is in `progress` and `workspace`.
    session: Session
    progress: Progress
    workspace: Workspace
    # The repository's agents and instructions as the session began.
    crew: Crew
    policy: Policy
    # Its writes stop once the session is cancelled or taken over.
    repo: Repo
    outbox: Outbox
    people: Participants
    bot_login: str
    # What commands may reach; None is no network.
    egress: Egress | None = None
    # The id of the running tool call. It keys the effects that must happen only once.
    call_id: str = ""
    # The name of a review's pass or check of findings. Empty in the main conversation.
    conversation: str = ""
    # True while the session itself posts the agent's final answer.
    is_reply: bool = False
    # Set only while the session makes its last post, which includes the receipt.
    receipt: str = ""
    # A review's diff, the files at its head, and its skipped files, each loaded once.
    diff: PullDiff | None = None
    head: PullHead | None = None
    skipped: dict[str, str] | None = None
    # Set by the model's driver. It turns a `Submission` into the `CheckedReview` that is posted.
    check_review: Callable[[Any], Awaitable[Any]] | None = None

    @property
    def agent(self) -> AgentDefinition:
        return self.session.definition

    @property
    def restricted(self) -> bool:
        return self.session.origin.standing.restricted

    @property
    def is_reviewing(self) -> bool:
        """Whether a model's job here is a review. Agents from other tools have no `kind`."""
        agent = self.agent
        if self.progress.pull is None or agent.entry_point:
            return False
        origin = self.session.origin
        is_review_trigger = (
            origin.trigger in {"pull_request", "review_requested"} and origin.event.kind != "closed"
        )
        can_review = "submit_review" in agent.offered_tools(on_pull_request=True)
        return agent.kind == "review" or (is_review_trigger and can_review)

    @property
    def answers_with_review(self) -> bool:
        """Whether a final answer is posted as a review. A reply in a thread is answered there."""
        post = self.session.origin.event.post
        is_reply = post is not None and post.thread_id not in (None, post.id)
        return self.agent.kind == "review" and self.progress.pull is not None and not is_reply

    @property
    def commands_off(self) -> str | None:
        """The reason why nothing may run in the sandbox, or None if commands are allowed."""
        if not self.policy.allow_commands:
            return "allow_commands is off"
        return self.services.sandbox.unavailable

    @property
    def command_seconds(self) -> float:
        return 60 * (self.policy.command_timeout_minutes or 0) or MAX_RUN_SECONDS

    @property
    def item(self) -> Item:
        if item := self.session.origin.event.item:
            return item
        raise ToolError("This session has no issue or pull request of its own.")

    @property
    def pull(self) -> Pull:
        if self.progress.pull:
            return self.progress.pull
        raise ToolError("This session is not on a pull request.")

    def writable_item(self, number: int | None) -> int:
        """The item that a write is for: the session's own, unless it may name another."""
        if number is None or number == self.session.number:
            return self.item.number
        if self.restricted:
            raise ToolError("An outsider started this session, so it may change only its own item.")
        return number
