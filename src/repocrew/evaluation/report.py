"""The results of `eval` in words."""

from collections.abc import Iterator

from repocrew.evaluation.comparison import RunComparison
from repocrew.evaluation.matching import TOLERANCE_LINES
from repocrew.evaluation.results import CaseResult, EvalResult
from repocrew.evaluation.scores import METRICS
from repocrew.text.money import dollars
from repocrew.text.plural import plural

SHOWN_CHARACTERS = 140


def spending(tokens: int, cost: float | None) -> str:
    return f"{tokens:,} tokens, cost {dollars(None if cost is None else 100 * cost)}"


def result_lines(result: EvalResult) -> Iterator[str]:
    """The figures come last, so that a long list does not push them off the screen."""
    for case in result.cases:
        if details := list(_case_details(case)):
            yield f"Case {case.number}: {case.head[:12]} {case.title or case.repo}"
            yield from (f"  {line}" for line in details)
            yield ""
    cases = plural(len(result.cases), "case")
    yield f"{result.agent} on {result.model}: {result.scored} of {cases} scored."
    if result.scored:
        yield from _figures(result)
    yield f"{spending(result.tokens, result.cost)}."
    if result.failed:
        yield f"{plural(result.failed, 'case')} failed, and the figures leave that out."
    if result.skipped:
        yield f"The cap on cost left {plural(result.skipped, 'case')}. Run it again to resume."


def _case_details(case: CaseResult) -> Iterator[str]:
    if case.status == "failed":
        yield f"failed  {' '.join((case.error or '').split())}"
    for label, findings in (("missed", case.missed), ("extra ", case.extra)):
        for finding in findings:
            text = " ".join(finding.body.split())
            cut = "…" if len(text) > SHOWN_CHARACTERS else ""
            yield f"{label}  {finding.place}  {text[:SHOWN_CHARACTERS]}{cut}"
    yield from (f"note    {note}" for note in case.notes)


def _figures(result: EvalResult) -> Iterator[str]:
    posted, expected = result.matched + result.extra, result.matched + result.missed
    bases = {
        "precision": f"{result.matched} of {plural(posted, 'posted finding')} matched",
        "recall": f"{result.matched} of {plural(expected, 'expected finding')} matched",
    }
    for metric in METRICS:
        low, high = result.intervals[metric]
        figure = f"{getattr(result, metric):.3f}  (95%: {low:.3f} to {high:.3f})"
        yield f"  {metric:<9}  {figure}  {bases.get(metric, '')}".rstrip()
    if result.matched_by == "place":
        yield (
            f"Matched by place alone (same file, within {TOLERANCE_LINES} lines), whatever a "
            "finding says. --judge also compares meanings."
        )
    else:
        yield "Matched by place, and by a model's judgement that the meanings agree."
    if "mined" in result.labels:
        yield "The labels are mined: some are wrong, and an extra finding may be right."


def comparison_lines(comparison: RunComparison) -> Iterator[str]:
    for run in comparison.runs:
        figures = "  ".join(f"{metric} {getattr(run, metric):.3f}" for metric in METRICS)
        yield f"{run.file}: {run.agent} on {run.model}"
        yield f"  {figures}  {spending(run.tokens, run.cost)}"
    yield ""
    shared = plural(comparison.shared_cases, "case")
    if comparison.better is None:
        yield f"Neither is better: they have the same f1 on {shared}."
    else:
        first, second = comparison.runs
        verdict = "is more than noise" if comparison.significant else "could be noise"
        chance = "p < 0.001" if comparison.p_value < 0.001 else f"p = {comparison.p_value:.3f}"
        lead = abs(first.f1 - second.f1)
        yield f"{comparison.better} is better, by {lead:.3f} in f1 on {shared}."
        yield f"That {verdict} ({chance})."
    if comparison.left_out:
        yield f"Left out: {plural(comparison.left_out, 'case')} that only one of them scored."
