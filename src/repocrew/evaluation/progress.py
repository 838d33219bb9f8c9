"""What `eval` says on standard error while it runs: the possible cost, and a progress bar."""

import asyncio
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from repocrew.evaluation.report import spending
from repocrew.evaluation.results import CaseResult, sum_costs
from repocrew.llm.completion import TokenUsage
from repocrew.llm.connector import Connector
from repocrew.llm.prices import cost_cents
from repocrew.text.money import dollars
from repocrew.text.plural import plural
from repocrew.text.terminal import printable

# Nearly all tokens of a review are input, since each turn sends the conversation again.
OUTPUT_SHARE = 0.1


def cost_forecast(
    connector: Connector,
    model: str,
    *,
    cases: int,
    tokens_per_case: int,
    cents_per_case: float,
    max_cost: float,
) -> str:
    """Says the most that the run may cost under these limits. A limit of 0 means no limit."""
    tokens = cases * tokens_per_case
    output = int(tokens * OUTPUT_SHARE)
    cents = cost_cents(connector, model, TokenUsage(tokens - output, output))
    if cents is None:
        limit = f"may use up to {tokens:,} tokens" if tokens else "have no limit on tokens"
        return (
            f"The reviews {limit}. The cost is unknown: REPOCREW_PRICES has no price for {model}."
        )
    bounds = [bound for bound in (cents, cases * cents_per_case, 100 * max_cost) if bound]
    if not bounds:
        return "Nothing limits the cost." if not tokens else "The price of this model is zero."
    if max_cost and min(bounds) == 100 * max_cost:
        return f"It may cost up to {dollars(min(bounds))}, and stops there."
    return (
        f"If every review spends its whole budget, they cost about {dollars(min(bounds))}. "
        "--max-cost sets a cap."
    )


class EvalProgress:
    def __init__(self, subject: str, total: int, resumed: int, forecast: str) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=total, completed=resumed)
        self._total, self._resumed = total, resumed
        self._results: list[CaseResult] = []
        self._say(f"Evaluating {subject} with {plural(total, 'case')}. {forecast}")
        if resumed:
            self._say(f"Resuming: {resumed} of them were scored before. --fresh starts again.")

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._bar.stop()
        if kind is asyncio.CancelledError:
            kept = self._resumed + sum(result.status == "scored" for result in self._results)
            self._say(f"Stopped with {kept} of {self._total} scored. Run it again to resume.")

    def advance(self, result: CaseResult) -> None:
        self._results.append(result)
        done, left = len(self._results), self._total - self._resumed - len(self._results)
        cost = sum_costs([each.cost for each in self._results])
        status = spending(sum(each.tokens for each in self._results), cost)
        if cost and left:
            status += f"; about {dollars(100 * cost * left / done)} to go"
        self._bar.update(self._task, advance=1, description=status)
        case = f"Case {result.number} of {self._total}"
        if result.status == "failed":
            self._say(f"{case} failed: {result.error}")
        elif result.status == "scored" and self._bar.disable:
            # A log has no bar, so it gets a line for each case.
            self._say(f"{case} scored. So far {status}.")

    def _say(self, line: str) -> None:
        self._console.print(printable(line), soft_wrap=True)
