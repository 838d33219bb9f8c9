"""`eval --compare`: which of two results is better, and whether that is more than noise."""

from collections import Counter
from pathlib import Path

from pydantic import BaseModel, ValidationError

from repocrew.evaluation import EvaluationError
from repocrew.evaluation.cases import first_problem, read_text
from repocrew.evaluation.results import CaseResult, EvalResult, sum_costs
from repocrew.evaluation.scores import p_value, pooled

SIGNIFICANCE = 0.05


class ComparedRun(BaseModel, frozen=True):
    """One result's figures, on the cases that both results scored."""

    file: str
    agent: str
    model: str
    precision: float
    recall: float
    f1: float
    tokens: int
    cost: float | None


class RunComparison(BaseModel, frozen=True):
    runs: tuple[ComparedRun, ComparedRun]
    shared_cases: int
    # Cases that only one of the two scored.
    left_out: int
    # The file with the higher F1; None for a tie.
    better: str | None
    p_value: float
    significant: bool


def compare(first_file: Path, second_file: Path) -> RunComparison:
    first, second = _read(first_file), _read(second_file)
    if first.matched_by != second.matched_by:
        raise EvaluationError("Only one of these ran with --judge, so they cannot be compared.")
    these, those = _scored(first), _scored(second)
    shared = [key for key in these if key in those]
    if not shared:
        raise EvaluationError("These two results have scored no case in common.")
    one = _figures(first_file, first, [these[key] for key in shared])
    other = _figures(second_file, second, [those[key] for key in shared])
    p = p_value([(these[key].counts, those[key].counts) for key in shared])
    return RunComparison(
        runs=(one, other),
        shared_cases=len(shared),
        left_out=len(these.keys() ^ those.keys()),
        better=None if one.f1 == other.f1 else max(one, other, key=lambda run: run.f1).file,
        p_value=p,
        significant=p < SIGNIFICANCE,
    )


def _read(file: Path) -> EvalResult:
    try:
        return EvalResult.model_validate_json(read_text(file))
    except ValidationError as error:
        raise EvaluationError(
            f"{file} is not the output of `repocrew eval --json`. {first_problem(error)}"
        ) from None


def _scored(result: EvalResult) -> dict[tuple[str, int], CaseResult]:
    """Keyed by id and repetition, since a file may hold a case several times to average it."""
    seen: Counter[str] = Counter()
    scored = {}
    for case in result.cases:
        if case.status == "scored":
            seen[case.id] += 1
            scored[case.id, seen[case.id]] = case
    return scored


def _figures(file: Path, result: EvalResult, cases: list[CaseResult]) -> ComparedRun:
    total = pooled(case.counts for case in cases)
    return ComparedRun(
        file=str(file),
        agent=result.agent,
        model=result.model,
        precision=total.precision,
        recall=total.recall,
        f1=total.f1,
        tokens=sum(case.tokens for case in cases),
        cost=sum_costs([case.cost for case in cases]),
    )
