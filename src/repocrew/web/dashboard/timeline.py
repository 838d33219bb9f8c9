"""A transcript as people read it: each call together with its approval and its result."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from repocrew.agents.toolset import COMMITTING
from repocrew.llm.answer import Answer, Call
from repocrew.review.checks import CheckedFinding
from repocrew.review.findings import Finding
from repocrew.sessions.transcripts.steps import (
    Asked,
    Decided,
    OwnCall,
    Result,
    Started,
    Step,
    Stop,
    Turn,
)
from repocrew.web.dashboard.diffs import DiffFile, DiffPreview, read_diff, replacement
from repocrew.web.dashboard.markdown import render_markdown

# The arguments that say most about a call, best first.
_HEADLINE_ARGUMENTS = ("command", "pattern", "path", "message", "title", "query", "task", "body")
_MARKDOWN_ARGUMENTS = ("body", "task")
_FINDINGS = TypeAdapter(list[Finding])

TimedStep = tuple[datetime, Step]


@dataclass(frozen=True)
class StepEntry:
    at: datetime
    step: Step


@dataclass
class CallEntry:
    at: datetime
    call: Call
    # If the model's answer held only calls, the first of them shows its tokens.
    answer: Answer | None = None
    asked: Asked | None = None
    decided: Decided | None = None
    result: Result | None = None

    @property
    def arguments(self) -> dict[str, str]:
        """The arguments as text, apart from those that are shown as findings or as a table."""
        structured = {*self.tables, *(["comments"] if self.findings else [])}
        given = self.call.arguments
        return {name: _as_text(given[name]) for name in given if name not in structured}

    @property
    def headline(self) -> str:
        arguments = self.arguments
        name = next((each for each in (*_HEADLINE_ARGUMENTS, *arguments) if each in arguments), "")
        text = arguments.get(name, "")
        return (render_markdown(text).striptags() if self.is_markdown(name) else text)[:200]

    def is_markdown(self, argument: str) -> bool:
        """The arguments of an MCP server's tool mean whatever that server wants."""
        return argument in _MARKDOWN_ARGUMENTS and not self.call.name.startswith("mcp__")

    @property
    def findings(self) -> list[CheckedFinding]:
        """A review's findings as the model gave them, before they were checked."""
        if self.call.name == "submit_review":
            with suppress(ValidationError):
                given = _FINDINGS.validate_python(self.call.arguments.get("comments"))
                return [
                    CheckedFinding(finding=f, excerpt=[(f.line, f.code)] if f.code else [])
                    for f in given
                ]
        return []

    @property
    def tables(self) -> dict[str, list[dict[str, str]]]:
        """The arguments that are lists of objects, such as the verdicts on findings."""
        return {
            name: [{key: _as_text(cell) for key, cell in row.items()} for row in value]
            for name, value in self.call.arguments.items()
            if isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
            if not (name == "comments" and self.findings)
        }

    @property
    def edit(self) -> DiffFile | None:
        match self.call.name, self.call.arguments:
            case "edit_file", {"path": str(path), "old": str(old), "new": str(new)}:
                return replacement(path, old, new)
        return None

    @property
    def preview(self) -> DiffPreview | None:
        """The diff that a person was asked about."""
        is_diff = self.call.name in COMMITTING
        return read_diff(self.asked.preview) if self.asked and is_diff else None


@dataclass(frozen=True)
class ConversationEntry:
    """A review's pass, or its check of findings. These run side by side, so each is kept whole."""

    at: datetime
    title: str
    entries: Sequence[StepEntry | CallEntry]
    tokens: int
    # Only a conversation that failed has one.
    stop: Stop | None


def timeline(steps: Iterable[TimedStep]) -> list[StepEntry | CallEntry | ConversationEntry]:
    """Later steps add entries or complete them, so an entry keeps its place."""
    conversations: dict[str, list[TimedStep]] = defaultdict(list)
    for at, step in steps:
        conversations[step.conversation].append((at, step))
    main = _entries(conversations.pop("", []))
    others = [_conversation(name, its_steps) for name, its_steps in conversations.items()]
    return list(heapq.merge(main, others, key=lambda entry: entry.at))


def _conversation(name: str, steps: Sequence[TimedStep]) -> ConversationEntry:
    answers = [step.answer for _, step in steps if isinstance(step, Turn)]
    return ConversationEntry(
        at=steps[0][0],
        # A check is named by a digest of its findings, which tells a reader nothing.
        title="Check of findings" if name.startswith("check ") else name.capitalize(),
        entries=_entries(steps),
        tokens=sum(each.prompt_tokens + each.completion_tokens for each in answers),
        stop=next((step for _, step in steps if isinstance(step, Stop)), None),
    )


def _entries(steps: Iterable[TimedStep]) -> list[StepEntry | CallEntry]:
    entries: list[StepEntry | CallEntry] = []
    calls: dict[str, CallEntry] = {}
    approvals: dict[str, CallEntry] = {}

    for at, step in steps:
        match step:
            case Turn() | OwnCall():
                added = _entries_of(at, step)
                entries += added
                calls |= {each.call.id: each for each in added if isinstance(each, CallEntry)}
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


def preview_of(tool: str, text: str) -> DiffPreview:
    """Only a tool that commits shows a diff, so that a command or a post cannot pose as one."""
    return read_diff(text) if tool in COMMITTING else DiffPreview(text, [])


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
