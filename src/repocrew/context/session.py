"""How a tool or an extension reaches its session."""

from dataclasses import dataclass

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
from repocrew.workspace.workspace import Workspace

A_DAY = 24 * 60


@dataclass
class SessionContext:
    services: Services
    # As it was claimed. What changes while it runs is in `progress` and `workspace`.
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
    # The call in progress, which keys whatever it must do only once.
    call_id: str = ""
    # True while the session itself posts the agent's final answer.
    is_reply: bool = False
    # Set for the session's last post, which carries it.
    receipt: str = ""
    diff: PullDiff | None = None

    @property
    def agent(self) -> AgentDefinition:
        return self.session.definition

    @property
    def restricted(self) -> bool:
        return self.session.origin.standing.restricted

    @property
    def commands_off(self) -> str | None:
        """Why nothing may run in the sandbox, if that is so."""
        if not self.policy.allow_commands:
            return "allow_commands is off"
        return self.services.sandbox.unavailable

    @property
    def command_seconds(self) -> float:
        return 60 * (self.policy.command_timeout_minutes or A_DAY)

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
