"""Runs a session's commands on its files, in a sandbox folder that is only a cache."""

import signal
from dataclasses import dataclass, field

from repocrew.github import Unavailable
from repocrew.sandbox import Egress, ProcessResult, Sandbox
from repocrew.text.lists import short_list
from repocrew.workspace.checkout import Checkout, ScriptFailed, describe
from repocrew.workspace.command_changes import KeptChanges, collect_changes
from repocrew.workspace.display import escaped
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.paths import is_text
from repocrew.workspace.setup import SetupResult, set_up
from repocrew.workspace.workspace import Workspace

MAX_COMMAND_BYTES = 100_000
KEPT_OUTPUT = 22_000

_LOST = (
    "The sandbox folder was lost and has been set up again. The pending edits are there; "
    "what earlier commands installed or built is not."
)
_BROKEN_PIPE = "That exit code usually means that a reader such as `head` closed its pipe early."


@dataclass(frozen=True)
class CommandResult:
    outcome: ProcessResult
    changed: tuple[str, ...]
    """The paths whose changes became pending edits."""
    notes: tuple[str, ...]
    setup: SetupResult

    @property
    def text(self) -> str:
        """The whole result, as the model reads it."""
        edits = [f"Kept as pending edits: {short_list(self.changed)}."] if self.changed else []
        parts = [describe(self.outcome), *edits, *self.notes, self.setup.report]
        return escaped("\n".join(filter(None, parts)))


@dataclass
class CommandFolder:
    """All state is in the folder itself, so each command may use a new object."""

    sandbox: Sandbox
    name: str
    workspace: Workspace
    default_commit: str | None
    """The default branch's commit: the only code that set-up sees."""
    base_commit: str | None = None
    """The commit for the folder's branch `base`. Without one, it is the default branch's."""
    setup_egress: Egress | None = None
    used_before: bool = False
    """Whether the session has run a command, so that a missing folder is a loss to report."""
    _checkout: Checkout = field(init=False)

    def __post_init__(self) -> None:
        self._checkout = Checkout(self.sandbox, self.name)

    async def run(
        self, command: str, timeout: float, egress: Egress | None = None, keep_changes: bool = True
    ) -> CommandResult:
        if not is_text(command) or len(command.encode()) > MAX_COMMAND_BYTES:
            raise WorkspaceError(
                f"A command must be text without NUL, of {MAX_COMMAND_BYTES:,} bytes at most."
            )
        setup, notes = await self._prepare(timeout)
        self.used_before = True
        # Without pipefail, `pytest | tail` exits with 0 although the tests fail.
        arguments = ["-o", "pipefail", "-c", command]
        outcome = await self._checkout.bash(arguments, timeout, egress, KEPT_OUTPUT)
        if outcome.exit_code == 128 + signal.SIGPIPE:
            notes.append(_BROKEN_PIPE)
        changes = await self._keep_changes() if keep_changes else KeptChanges()
        notes += [f"Not kept: {reason}" for reason in changes.reasons]
        return CommandResult(outcome, tuple(changes.kept), tuple(notes), setup)

    async def remove(self) -> None:
        await self._checkout.remove()

    def _is_intact(self) -> bool:
        return bool(self._checkout.folder.read_stamp() and self._checkout.history.read_stamp())

    async def _prepare(self, timeout: float) -> tuple[SetupResult, list[str]]:
        """Updates the folder. Returns the set-up's result and notes for the model."""
        base = self.base_commit or self.default_commit
        if self._is_intact():
            try:
                await self._checkout.sync(self.workspace, base)
            except ScriptFailed:  # An earlier command left the folder beyond repair.
                self.used_before = True
            else:
                return SetupResult(), []
        await self._checkout.remove()
        setup = await set_up(
            self._checkout, self.workspace, self.default_commit, self.setup_egress, timeout
        )
        await self._checkout.sync(self.workspace, base)
        self._checkout.folder.write_stamp("set up")
        return setup, [_LOST] if self.used_before else []

    async def _keep_changes(self) -> KeptChanges:
        # A folder that outgrew its limit was removed, which must not count as deleting files.
        if not self._is_intact():
            return KeptChanges(
                reasons=["any change, since the sandbox folder had to be discarded."]
            )
        try:
            return await collect_changes(self._checkout, self.workspace)
        except (WorkspaceError, Unavailable) as error:
            # Raising could repeat the step, but the command has already run.
            return KeptChanges(reasons=[f"any of the command's changes. {error}"])
