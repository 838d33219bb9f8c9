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
from repocrew.evaluation.cases import Case, ScoredFinding
from repocrew.evaluation.judge import MeaningJudge, agrees
from repocrew.evaluation.matching import nearby_pairs, one_to_one
from repocrew.evaluation.results import CaseResult, MatchedPair, sum_costs
from repocrew.evaluation.sources import CaseSources
from repocrew.github import marker_of, without_marker
from repocrew.playground.environment import Playground
from repocrew.playground.launch import LaunchedSession, Scenario, launch
from repocrew.playground.local_agents import LocalFile
from repocrew.playground.replay import replay
from repocrew.review.feedback import posted_findings
from repocrew.sessions.reporting.receipt import headline
from repocrew.store import approvals, sessions, usage
from repocrew.store.database import now
from repocrew.store.models import Session
from repocrew.store.scopes import SYSTEM
from repocrew.store.usage import Spent

POLL_SECONDS = 0.2


class _CapReached(Exception):
    pass


@dataclass
class _CaseSpending:
    """What a case has used so far. It is reported even if the case then fails."""

    tokens: int = 0
    cost: float | None = 0

    def add(self, tokens: int, cents: float | None) -> None:
        self.tokens += tokens
        self.cost = sum_costs([self.cost, None if cents is None else cents / 100])


@dataclass(frozen=True)
class CaseRunner:
    playground: Playground
    agent: AgentDefinition
    agent_files: Mapping[str, LocalFile]
    sources: CaseSources
    judge: MeaningJudge | None
    # In US dollars. 0 means no cap.
    max_cost: float
    first_day: date = field(default_factory=lambda: now().date())

    async def run(self, number: int, case: Case) -> CaseResult:
        spending = _CaseSpending()
        outcome: dict[str, Any]
        try:
            outcome = {"status": "scored", **await self._score(number, case, spending)}
        except _CapReached:
            outcome = {"status": "skipped", "error": "The cap on cost was reached."}
        except Exception as error:  # noqa: BLE001 - One case must not end a run that costs money.
            redact = self.playground.engine.services.redact
            outcome = {"status": "failed", "error": redact(str(error) or type(error).__name__)}
        identity = case.model_dump(include={"repo", "head", "title"})
        return CaseResult(number=number, id=case.id, **identity, **outcome, **vars(spending))

    async def _score(self, number: int, case: Case, spending: _CaseSpending) -> dict[str, Any]:
        await self._check_cap()
        launched = await self._launch(f"case-{number}", case)
        session = await self._finished(launched)
        spending.add(session.tokens, session.cost_cents if session.cost_known else None)
        posted = await self._posted_findings(launched)
        await asyncio.to_thread(self.playground.remove_code, launched.repository.id)
        notes = _notes_on(session)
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
                if await self._means_the_same(expected[i], posted[j], launched, spending)
            ]
        matches = one_to_one(pairs)
        found, used = {i for i, _ in matches}, {j for _, j in matches}
        return {
            "matched": [MatchedPair(expected=expected[i], posted=posted[j]) for i, j in matches],
            "missed": [finding for i, finding in enumerate(expected) if i not in found],
            "extra": [finding for j, finding in enumerate(posted) if j not in used],
            "notes": notes,
        }

    async def _launch(self, name: str, case: Case) -> LaunchedSession:
        folder = self.playground.folder / name
        try:
            async with self.sources.open(case) as source:
                copy = await asyncio.to_thread(
                    replay, source, case.base, case.head, self.agent_files, folder
                )
            title = case.title.strip() or copy.first_subject or "A change"
            return await launch(self.playground, self.agent, Scenario(copy, title, case.body), name)
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def _finished(self, launched: LaunchedSession) -> Session:
        while live := await self.playground.db.read(sessions.live, launched.repository.id):
            await self._answer_approvals([session.id for session in live])
            await asyncio.sleep(POLL_SECONDS)
        return await self.playground.db.read(sessions.get, launched.session_id)

    async def _answer_approvals(self, session_ids: list[int]) -> None:
        """Approves replies, which reach only the simulator. Other calls may reach real systems."""
        for approval in await self.playground.db.read(approvals.pending, session_ids):
            approved = approval.tool in REPLYING
            note = "" if approved else "Nobody is here to approve it. Review without it."
            await self.playground.decide(approval, approved=approved, note=note)

    async def _posted_findings(self, launched: LaunchedSession) -> list[ScoredFinding]:
        """Inline findings come from the simulator, and those in the body from the stored review."""
        repository, number = launched.repository, launched.number
        assert number
        comments = await repository.review_comments(number)
        inline = [
            ScoredFinding.model_validate(comment | {"body": without_marker(comment["body"])})
            for comment in comments
        ]
        markers = {marker_of(comment["body"]) for comment in comments}
        in_body = [
            ScoredFinding.model_validate(posted.finding, from_attributes=True)
            for posted in await self.playground.db.read(posted_findings, repository.id, number)
            if posted.agent == self.agent.handle and posted.marker not in markers
        ]
        return inline + in_body

    async def _means_the_same(
        self,
        expected: ScoredFinding,
        posted: ScoredFinding,
        launched: LaunchedSession,
        spending: _CaseSpending,
    ) -> bool:
        assert self.judge
        await self._check_cap()
        answer = await self.judge.ask(expected, posted)
        tokens = answer.prompt_tokens + answer.completion_tokens
        spending.add(tokens, answer.cost_cents)
        spent = Spent(0, tokens, answer.cost_cents or 0)
        await self.playground.db.write(usage.add, launched.repository.id, self.agent.handle, spent)
        return agrees(answer)

    async def _check_cap(self) -> None:
        if self.max_cost:
            period = self.first_day, now().date()
            days = await self.playground.db.read(usage.totals, [SYSTEM], *period, "day")
            if sum(day.cost_cents for day in days.values()) >= 100 * self.max_cost:
                raise _CapReached


def _notes_on(session: Session) -> list[str]:
    notes, unread = list(session.progress.notes), len(session.progress.unread_files)
    if unread:
        notes.append(f"Changed files that were not read: {unread}.")
    return notes if session.conclusion == "success" else [*notes, session.reason]
