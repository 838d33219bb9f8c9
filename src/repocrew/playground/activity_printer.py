"""Prints the simulator's deliveries and the sessions' tool calls, in order."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from repocrew.playground.delivery_summary import summarize
from repocrew.playground.screen import AGENT, PERSON, Screen
from repocrew.sessions.reporting.approval_text import is_request
from repocrew.sessions.transcripts.steps import STEP, OwnCall, Result, ReviewFindings, Step, Turn
from repocrew.simulator.errors import Json
from repocrew.simulator.observers import Exchange
from repocrew.simulator.people import Person
from repocrew.store import sessions, transcripts
from repocrew.store.database import Database, now
from repocrew.text.incoming import DATA_TAG
from repocrew.tools.builtin import BUILT_IN

# A call is shown with the first of these arguments that it has.
_SHOWN_ARGUMENTS = ("path", "pattern", "query", "command", "agent", "verdict", "url", "name")


@dataclass(frozen=True)
class _Delivered:
    at: datetime
    event: str
    payload: Json


@dataclass(frozen=True)
class _StoredStep:
    at: datetime
    agent: str
    step: Step


class ActivityPrinter:
    def __init__(self, db: Database, person: Person, screen: Screen) -> None:
        # This is off when the terminal itself asks for approvals.
        self.shows_requests = True
        self._db = db
        self._person = person
        self._screen = screen
        self._delivered: list[_Delivered] = []
        self._steps_shown: Counter[int] = Counter()
        self._last_agent = ""
        self._bodies: set[str] = set()

    def exchanged(self, exchange: Exchange) -> None:
        """API requests are not shown, since their deliveries say the same."""

    def delivered(self, event: str, payload: bytes) -> None:
        self._delivered.append(_Delivered(now(), event, json.loads(payload)))

    def skip_to_now(self) -> None:
        """Leaves out what has happened so far."""
        self._delivered.clear()

    async def print_new(self) -> None:
        # Steps are read last, so that the call behind each of these deliveries is among them.
        delivered, self._delivered = self._delivered, []
        news: list[_Delivered | _StoredStep] = [*delivered, *await self._db.read(self._new_steps)]
        for each in sorted(news, key=lambda each: each.at):
            if isinstance(each, _StoredStep):
                self._last_agent = each.agent
                for line in _step_lines(each.step):
                    self._screen.detail(f"{each.agent} {line}")
            elif each.event == "push":
                await self._show_push(each.payload)
            else:
                self._show(each.event, each.payload)

    def _new_steps(self, db: sa.Connection) -> list[_StoredStep]:
        taken = []
        for session in sessions.where(db):
            steps = transcripts.steps_of(db, session.id, self._steps_shown[session.id])
            self._steps_shown[session.id] += len(steps)
            taken += [
                _StoredStep(each.created_at, session.agent, STEP.validate_python(each.content))
                for each in steps
            ]
        return taken

    def _show(self, event: str, payload: Json) -> None:
        if (seen := summarize(event, payload)) is None:
            return
        if payload["sender"]["type"] != "Bot":
            self._screen.action(payload["sender"]["login"], seen.did, seen.body, style=PERSON)
        elif event == "check_run" and (not seen.body or seen.body in self._bodies):
            self._screen.detail(f"{seen.agent} {seen.did}")
        elif self.shows_requests or not is_request(seen.body):
            self._screen.action(seen.agent or self._last_agent, seen.did, seen.body, style=AGENT)
            self._bodies.add(seen.body)

    async def _show_push(self, push: Json) -> None:
        if push["sender"]["type"] != "Bot":
            return
        path = f"/repos/{push['repository']['full_name']}/commits/{push['after']}"
        commit = await self._person.get(path)
        message, _, agent = commit["commit"]["message"].strip().rpartition("\n\nAgent: ")
        files = [
            f"{each['filename']} ({each['status']})\n{each.get('patch', '')}"
            for each in commit["files"]
        ]
        did = f"commits {commit['sha'][:7]} to {push['ref'].removeprefix('refs/heads/')}"
        # If approval requests are shown, this diff was already shown in one.
        parts = [message] if self.shows_requests else [message, *files]
        self._screen.action(agent, did, "\n\n".join(parts), style=AGENT, diff=True)


def _step_lines(step: Step) -> Iterator[str]:
    match step:
        case Turn() | OwnCall():
            for call in step.answer.calls if isinstance(step, Turn) else [step.call]:
                if call.name in BUILT_IN and BUILT_IN[call.name].writes:
                    continue  # A write is shown when its delivery arrives.
                about = next(
                    (call.arguments[key] for key in _SHOWN_ARGUMENTS if key in call.arguments), ""
                )
                yield f"→ {call.name} {about}"
        case ReviewFindings():
            yield from (f"drops {each.finding.place}. {each.reason}" for each in step.dropped)
        case Result(outcome="error"):
            yield f"← {step.text}"
        case Result(name="run_command", outcome="done"):
            lines = filter(str.strip, step.text.splitlines())
            ending, *output = [line for line in lines if DATA_TAG not in line]
            yield f"← {ending} {''.join(output[-1:])}"
