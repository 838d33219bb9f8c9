"""What `eval --json` prints. `--compare` reads it again, so a new field needs a default."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from repocrew.evaluation.cases import ScoredFinding
from repocrew.evaluation.scores import Counts, Interval, intervals, pooled

Matching = Literal["place", "place and meaning"]


class MatchedPair(BaseModel, frozen=True):
    expected: ScoredFinding
    posted: ScoredFinding


class CaseResult(BaseModel, frozen=True):
    # Its place among the cases of the file, counted from 1.
    number: int
    id: str
    repo: str
    head: str
    title: str = ""
    # `skipped` means that the cap on cost came first.
    status: Literal["scored", "failed", "skipped"]
    error: str | None = None
    matched: tuple[MatchedPair, ...] = ()
    missed: tuple[ScoredFinding, ...] = ()
    extra: tuple[ScoredFinding, ...] = ()
    # What the session's receipt says, such as that files were left unread.
    notes: tuple[str, ...] = ()
    tokens: int = 0
    # In US dollars; None if a model has no price.
    cost: float | None = 0

    @property
    def counts(self) -> Counts:
        return Counts(len(self.matched), len(self.missed), len(self.extra))


class EvalResult(BaseModel, frozen=True):
    agent: str
    model: str
    matched_by: Matching
    # Where the expected findings come from, as far as the cases say.
    labels: tuple[str, ...] = ()
    precision: float
    recall: float
    f1: float
    intervals: dict[str, Interval]
    # Numbers of findings, in the cases that were scored.
    matched: int
    missed: int
    extra: int
    # Numbers of cases.
    scored: int
    failed: int
    skipped: int
    # These include the judge, and the cases that failed.
    tokens: int
    cost: float | None
    cases: tuple[CaseResult, ...]


def summarize(
    cases: Sequence[CaseResult], agent: str, model: str, matched_by: Matching, labels: Sequence[str]
) -> EvalResult:
    counts = [case.counts for case in cases if case.status == "scored"]
    total = pooled(counts)
    return EvalResult(
        agent=agent,
        model=model,
        matched_by=matched_by,
        labels=tuple(labels),
        precision=total.precision,
        recall=total.recall,
        f1=total.f1,
        intervals=intervals(counts),
        **total._asdict(),
        scored=len(counts),
        failed=sum(case.status == "failed" for case in cases),
        skipped=sum(case.status == "skipped" for case in cases),
        tokens=sum(case.tokens for case in cases),
        cost=sum_costs([case.cost for case in cases]),
        cases=tuple(cases),
    )


def sum_costs(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else sum(cost or 0.0 for cost in costs)
