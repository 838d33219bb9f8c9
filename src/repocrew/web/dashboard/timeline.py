"""A transcript as people read it: each call together with its approval and its result."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from repocrew.agents.toolset import COMMITTING
from repocrew.llm.answer import Answer, Call
from repocrew.sessions.steps import Asked, Decided, OwnCall, Result, Started, Step, Turn
from repocrew.web.dashboard.diffs import Diff, FileDiff, read_diff, replacement

# The arguments that say most about a call, best first.
_TELLING = ("command", "pattern", "path", "message", "title", "query", "task", "body")


@dataclass(frozen=True)
class StepEntry:
    at: datetime
    step: Step


@dataclass
class CallEntry:
    at: datetime
    call: Call
    # The answer that this call heads, if it had no words to be an entry of its own.
    answer: Answer | None = None
    asked: Asked | None = None
    decided: Decided | None = None
    result: Result | None = None

    @property
    def arguments(self) -> dict[str, str]:
        return {name: _written(value) for name, value in self.call.arguments.items()}

    @property
    def gist(self) -> str:
        arguments = self.arguments
        telling = [arguments[name] for name in _TELLING if name in arguments]
        return next(iter(telling or arguments.values()), "")[:200]

    @property
    def edit(self) -> FileDiff | None:
        match self.call.name, self.call.arguments:
            case "edit_file", {"path": str(path), "old": str(old), "new": str(new)}:
                return replacement(path, old, new)
        return None

    @property
    def preview(self) -> Diff | None:
        """The diff that a person was asked about."""
        is_diff = self.call.name in COMMITTING
        return read_diff(self.asked.preview) if self.asked and is_diff else None


def timeline(steps: Iterable[tuple[datetime, Step]]) -> list[StepEntry | CallEntry]:
    """Later steps add entries or complete them, so an entry keeps its place."""
    entries: list[StepEntry | CallEntry] = []
    calls: dict[str, CallEntry] = {}
    approvals: dict[str, CallEntry] = {}

    for at, step in steps:
        match step:
            case Turn() | OwnCall():
                begun = _entries_of(at, step)
                entries += begun
                calls |= {each.call.id: each for each in begun if isinstance(each, CallEntry)}
            case Asked():
                calls[step.call_id].asked = step
                approvals[step.approval_id] = calls[step.call_id]
            case Decided():
                approvals[step.approval_id].decided = step
            case Result():
                calls[step.call_id].result = step
            case Started():
                pass
            case _:
                entries.append(StepEntry(at, step))
    return entries


def _entries_of(at: datetime, step: Turn | OwnCall) -> list[StepEntry | CallEntry]:
    if isinstance(step, OwnCall):
        return [CallEntry(at, step.call)]
    calls = [CallEntry(at, call) for call in step.answer.calls]
    if step.answer.text or not calls:
        return [StepEntry(at, step), *calls]
    calls[0].answer = step.answer
    return [*calls]


def preview_of(tool: str, text: str) -> Diff:
    """Only what commits has a diff: a command or a post must not be able to pose as one."""
    return read_diff(text) if tool in COMMITTING else Diff(text, [])


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
