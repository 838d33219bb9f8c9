"""Runs a session's commands on its files, in a sandbox folder that is only a cache."""

import codecs
from dataclasses import dataclass, field

from repocrew.agents.files import SETUP_SCRIPT
from repocrew.sandbox import Egress, ProcessResult, Sandbox
from repocrew.workspace import scripts
from repocrew.workspace.display import shown
from repocrew.workspace.edits import EXECUTABLE, Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.harvest import harvest
from repocrew.workspace.mirror import Mirror, ScriptFailed
from repocrew.workspace.paths import is_text, some
from repocrew.workspace.workspace import Workspace

MAX_COMMAND_BYTES = 100_000
KEPT_OUTPUT = 22_000
KEPT_SETUP_OUTPUT = 3000

_LOST = (
    "The sandbox folder was lost and has been set up again. The pending edits are there; "
    "what earlier commands installed or built is not."
)


@dataclass(frozen=True)
class CommandResult:
    outcome: ProcessResult
    changed: tuple[str, ...]
    """The paths whose changes became pending edits."""
    notes: tuple[str, ...]

    @property
    def text(self) -> str:
        """All of it, for the model."""
        edits = [f"Kept as pending edits: {some(self.changed)}."] if self.changed else []
        return shown("\n".join([_report(self.outcome), *edits, *self.notes]))


@dataclass
class CommandFolder:
    """Its state is in the folder, so an object may be made anew for each command."""

    sandbox: Sandbox
    name: str
    workspace: Workspace
    default_commit: str | None
    """The default branch's commit: the only code that set-up sees."""
    base_commit: str | None = None
    """The branch `base` in the folder, such as a pull request's merge base. Else the default's."""
    setup_egress: Egress | None = None
    used_before: bool = False
    """Whether the session has run a command, so that a missing folder is a loss to report."""
    _mirror: Mirror = field(init=False)

    def __post_init__(self) -> None:
        self._mirror = Mirror(self.sandbox, self.name)

    async def run(
        self, command: str, timeout: float, egress: Egress | None = None, keep_changes: bool = True
    ) -> CommandResult:
        if not is_text(command) or len(command.encode()) > MAX_COMMAND_BYTES:
            raise WorkspaceError(
                f"A command must be text without NUL, of {MAX_COMMAND_BYTES:,} bytes at most."
            )
        notes = await self._prepare(timeout)
        self.used_before = True
        outcome = await self._bash(["-c", command], timeout, egress, KEPT_OUTPUT)
        if not keep_changes:
            return CommandResult(outcome, (), tuple(notes))
        changed, reasons = await self._keep_changes()
        notes += [f"Not kept: {reason}" for reason in reasons]
        return CommandResult(outcome, tuple(changed), tuple(notes))

    async def remove(self) -> None:
        await self._mirror.remove()

    def _is_whole(self) -> bool:
        return bool(self._mirror.folder.marked() and self._mirror.history.marked())

    async def _prepare(self, timeout: float) -> list[str]:
        base = self.base_commit or self.default_commit
        if self._is_whole():
            try:
                await self._mirror.lay_out(self.workspace, base)
            except ScriptFailed:  # An earlier command left it beyond repair.
                self.used_before = True
            else:
                return []
        await self._mirror.remove()
        notes = [_LOST] if self.used_before else []
        notes += await self._set_up(timeout)
        await self._mirror.lay_out(self.workspace, base)
        self._mirror.folder.mark("set up")
        return notes

    async def _set_up(self, timeout: float) -> list[str]:
        default = Workspace(self.workspace.objects, self.default_commit)
        script = await default.read_bytes(SETUP_SCRIPT)
        if script is None:
            return []
        # bash would take a byte-order mark and carriage returns for parts of words.
        if script != (plain := script.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")):
            default.edits = {SETUP_SCRIPT: Edit(plain, EXECUTABLE)}
        await self._mirror.lay_out(default, self.default_commit)
        outcome = await self._bash([SETUP_SCRIPT], timeout, self.setup_egress, KEPT_SETUP_OUTPUT)
        await self._mirror.exclude(await self._mirror.untracked())
        return (
            [] if outcome.ok else [f"Before the command, {SETUP_SCRIPT} failed. {_report(outcome)}"]
        )

    async def _bash(
        self, arguments: list[str], timeout: float, egress: Egress | None, kept_output: int
    ) -> ProcessResult:
        return await self.sandbox.run(
            ["/bin/bash", *arguments],
            folder=self._mirror.folder,
            mounts={scripts.HISTORY: self._mirror.history},
            timeout=timeout,
            egress=egress,
            max_output=kept_output,
        )

    async def _keep_changes(self) -> tuple[list[str], list[str]]:
        # A folder that outgrew its limit is removed, which must not pass for deleted files.
        if not self._is_whole():
            return [], ["any change, since the sandbox folder had to be discarded."]
        try:
            result = await harvest(self._mirror, self.workspace)
        except WorkspaceError as error:
            return [], [f"any of the command's changes. {error}"]
        return result.kept, result.reasons


def _report(outcome: ProcessResult) -> str:
    end = f"Stopped: {outcome.stopped}." if outcome.stopped else f"Exit code {outcome.exit_code}."
    refusals = [f"Network: {refusal}." for refusal in list(dict.fromkeys(outcome.refusals))[:5]]
    return "\n".join(filter(None, [end, outcome.output.rstrip("\n"), *refusals]))
