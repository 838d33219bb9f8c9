"""`repocrew eval` and `repocrew cases`."""

from pathlib import Path
from typing import Annotated

import typer

from repocrew.cli.playground import run_in_temporary_folder
from repocrew.cli.terminal import failing_on, say
from repocrew.text.plural import plural

commands = typer.Typer()

MINED_CASES = 50


@commands.command("eval")
def evaluate_agent(
    handle: Annotated[
        str | None, typer.Argument(help="A review agent of this working copy.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON Lines, as `repocrew cases` prints.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    judge: Annotated[
        bool, typer.Option("--judge", help="A model must agree that two findings mean the same.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="Review with this model instead.")
    ] = None,
    judge_model: Annotated[
        str | None, typer.Option(metavar="M", help="Judge with this, not with REPOCREW_MODEL.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Cases to run side by side.")] = 4,
    max_cost: Annotated[
        float | None, typer.Option(metavar="DOLLARS", help="Stop once this much is spent.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not resume an earlier run.")] = False,
    compare: Annotated[
        tuple[Path, Path] | None,
        typer.Option(metavar="A B", help="Run nothing, and compare two outputs of --json."),
    ] = None,
) -> None:
    """Score a review agent on changes whose defects are known."""
    if compare and not (handle or cases):
        _compare(*compare, as_json)
        return
    if compare or not (handle and cases):
        raise typer.BadParameter("give either HANDLE and --cases FILE, or --compare A B")
    if max_cost is not None and not 0 < max_cost <= 10**6:
        raise typer.BadParameter("must be above 0, and at most a million", param_hint="--max-cost")
    from repocrew.evaluation.report import result_lines
    from repocrew.evaluation.run import EvalOptions, evaluate

    options = EvalOptions(
        handle=handle,
        cases_file=cases,
        model=model,
        judge=judge or bool(judge_model),
        judge_model=judge_model,
        jobs=jobs,
        max_cost=max_cost or 0,
        fresh=fresh,
    )

    async def run(folder: Path) -> bool:
        result = await evaluate(folder, options)
        if as_json:
            typer.echo(result.model_dump_json(indent=2, ensure_ascii=True))
        else:
            say(*result_lines(result))
        return result.scored > 0 and not result.skipped

    run_in_temporary_folder(run)


@commands.command("cases")
def print_cases(
    from_history: Annotated[
        bool, typer.Option("--from-history", help="Mine the bug fixes in this working copy's log.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"At most this many. Default: {MINED_CASES} from history."),
    ] = None,
    from_aacr: Annotated[
        Path | None, typer.Option(metavar="FILE", help="AACR-Bench's positive_samples.json.")
    ] = None,
) -> None:
    """Print a cases file for `repocrew eval`."""
    if from_history == (from_aacr is not None):
        raise typer.BadParameter("give either --from-history or --from-aacr FILE")
    from repocrew.evaluation import aacr
    from repocrew.evaluation.mining import HistoryMiner
    from repocrew.playground import PlaygroundError
    from repocrew.playground.git import root_of

    with failing_on(PlaygroundError, OSError):
        if from_aacr:
            cases = aacr.convert(from_aacr)[:limit]
            note = "The labels are AACR-Bench's (Apache-2.0)."
        else:
            miner = HistoryMiner(root_of(Path()))
            cases = miner.cases(limit or MINED_CASES)
            note = "The labels are mined by blaming bug fixes, so some are wrong: read them."
            if miner.is_shallow:
                note += " This clone is shallow; `git fetch --unshallow` would give more."
    for case in cases:
        typer.echo(case.as_line())
    say(f"{plural(len(cases), 'case')}. {note}", err=True)


def _compare(first: Path, second: Path, as_json: bool) -> None:
    from repocrew.evaluation.comparison import compare
    from repocrew.evaluation.report import comparison_lines
    from repocrew.playground import PlaygroundError

    with failing_on(PlaygroundError, OSError):
        comparison = compare(first, second)
    if as_json:
        typer.echo(comparison.model_dump_json(indent=2, ensure_ascii=True))
    else:
        say(*comparison_lines(comparison))
