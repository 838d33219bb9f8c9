"""Runs one case through the real app, and scores the review that it posts."""

import asyncio
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.toolset import REPLYING
from repocrew.evaluation import EvaluationError
from repocrew.evaluation.cases import Case, Remark
from repocrew.evaluation.judge import MeaningJudge, agrees
from repocrew.evaluation.matching import Pair, nearby_pairs, one_to_one
from repocrew.evaluation.posted import posted_findings
from repocrew.evaluation.results import CaseResult, MatchedPair, total_cost
from repocrew.evaluation.sources import CaseSources
from repocrew.playground.launch import Launched, Scenario, launch
from repocrew.playground.local_agents import LocalFile
from repocrew.playground.replay import replay
from repocrew.playground.stage import Stage
from repocrew.sessions.reporting.receipt import headline
from repocrew.store import approvals, sessions, usage
from repocrew.store.database import Database, now
from repocrew.store.models import Session
from repocrew.store.scopes import SYSTEM
from repocrew.store.usage import Spent

POLL_SECONDS = 0.2


class _CapReached(Exception):
    pass


@dataclass
class _Bill:
    """What a case has used so far. It is reported even if the case then fails."""

    tokens: int = 0
    cost: float | None = 0

    def add(self, tokens: int, cents: float | None) -> None:
        self.tokens += tokens
        self.cost = total_cost([self.cost, None if cents is None else cents / 100])


@dataclass(frozen=True)
class CaseRunner:
    stage: Stage
    agent: AgentDefinition
    agent_files: Mapping[str, LocalFile]
    sources: CaseSources
    judge: MeaningJudge | None
    # In US dollars; 0 is none.
    max_cost: float
    first_day: date = field(default_factory=lambda: now().date())

    @property
    def _db(self) -> Database:
        return self.stage.engine.services.db

    async def run(self, number: int, case: Case) -> CaseResult:
        bill = _Bill()
        outcome: dict[str, Any]
        try:
            outcome = {"status": "scored", **await self._score(number, case, bill)}
        except _CapReached:
            outcome = {"status": "skipped", "error": "The cap on cost was reached."}
        except Exception as error:  # noqa: BLE001 - One case must not end a run that costs money.
            reason = str(error) or type(error).__name__
            outcome = {"status": "failed", "error": self.stage.engine.services.redact(reason)}
        identity = case.model_dump(include={"repo", "head", "title"})
        return CaseResult(number=number, id=case.id, **identity, **outcome, **vars(bill))

    async def _score(self, number: int, case: Case, bill: _Bill) -> dict[str, Any]:
        await self._check_cap()
        launched = await self._launch(f"case-{number}", case)
        session = await self._finished(launched)
        bill.add(session.tokens, session.cost_cents if session.cost_known else None)
        posted = await posted_findings(self._db, launched, self.agent.handle)
        await asyncio.to_thread(self.stage.remove_code, launched.repository.id)
        notes = _shortcomings(session)
        if notes or session.progress.incomplete:
            # A review that the cap cut short says nothing about the agent.
            await self._check_cap()
        if not session.progress.reviewed:
            raise EvaluationError(f"No review was posted. {headline(session)}. {session.reason}")
        expected = case.findings
        pairs = nearby_pairs(expected, posted)
        if self.judge:
            pairs = [
                (i, j)
                for i, j in pairs
                if await self._means_the_same(expected[i], posted[j], launched, bill)
            ]
        matches: list[Pair] = one_to_one(pairs)
        found, used = {i for i, _ in matches}, {j for _, j in matches}
        return {
            "matched": [MatchedPair(expected=expected[i], posted=posted[j]) for i, j in matches],
            "missed": [finding for i, finding in enumerate(expected) if i not in found],
            "extra": [finding for j, finding in enumerate(posted) if j not in used],
            "notes": notes,
        }

    async def _launch(self, name: str, case: Case) -> Launched:
        folder = self.stage.folder / name
        try:
            async with self.sources.open(case) as source:
                copy = await asyncio.to_thread(
                    replay, source, case.base, case.head, self.agent_files, folder
                )
            title = case.title.strip() or next(filter(str.strip, copy.subjects), "A change")
            return await launch(self.stage, self.agent, Scenario(copy, title, case.body), name)
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def _finished(self, launched: Launched) -> Session:
        while live := await self._db.read(sessions.live, launched.repository.id):
            await self._answer_approvals([session.id for session in live])
            await asyncio.sleep(POLL_SECONDS)
        return await self._db.read(sessions.get, launched.session_id)

    async def _answer_approvals(self, session_ids: list[int]) -> None:
        """A reply reaches only the simulator. Other calls may reach further, and are refused."""
        for approval in await self._db.read(approvals.pending, session_ids):
            approved = approval.tool in REPLYING
            await self._db.write(
                self.stage.engine.lifecycle.decide,
                approval,
                approved=approved,
                by=self.stage.maintainer.login,
                note="" if approved else "Nobody is here to approve it. Review without it.",
            )

    async def _means_the_same(
        self, expected: Remark, posted: Remark, launched: Launched, bill: _Bill
    ) -> bool:
        assert self.judge
        await self._check_cap()
        answer = await self.judge.ask(expected, posted)
        tokens = answer.prompt_tokens + answer.completion_tokens
        bill.add(tokens, answer.cost_cents)
        spent = Spent(0, tokens, answer.cost_cents or 0)
        await self._db.write(usage.add, launched.repository.id, self.agent.handle, spent)
        return agrees(answer)

    async def _check_cap(self) -> None:
        if self.max_cost:
            period = self.first_day, now().date()
            days = await self._db.read(usage.totals, [SYSTEM], *period, "day")
            if sum(day.cost_cents for day in days.values()) >= 100 * self.max_cost:
                raise _CapReached


def _shortcomings(session: Session) -> list[str]:
    notes, unread = list(session.progress.notes), len(session.progress.unread_files)
    if unread:
        notes.append(f"Changed files that were not read: {unread}.")
    return notes if session.conclusion == "success" else [*notes, session.reason]
