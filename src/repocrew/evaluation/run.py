"""`repocrew eval`: runs the cases side by side, and sums them up."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repocrew.agents.definition import AgentDefinition
from repocrew.evaluation import EvaluationError
from repocrew.evaluation.case_runner import CaseRunner
from repocrew.evaluation.cases import Case, read_cases
from repocrew.evaluation.checkpoint import Checkpoint
from repocrew.evaluation.judge import MeaningJudge
from repocrew.evaluation.progress import EvalProgress, cost_forecast
from repocrew.evaluation.results import CaseResult, EvalResult, summarize
from repocrew.evaluation.sources import CaseSources
from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelError
from repocrew.llm.models import Models
from repocrew.llm.prices import has_price
from repocrew.playground.environment import open_playground
from repocrew.playground.git import root_of
from repocrew.playground.launch import SESSION_SETTINGS, require_connector, session_settings
from repocrew.playground.local_agents import find_agent
from repocrew.playground.screen import Screen
from repocrew.settings import Settings, tighter_limit

# A server waits ten minutes for a failing endpoint, which is too long to watch for each case.
MODEL_WAIT_SECONDS = 60


@dataclass(frozen=True)
class EvalOptions:
    handle: str
    cases_file: Path
    model: str | None
    judge: bool
    judge_model: str | None
    jobs: int
    # In US dollars. 0 means no cap.
    max_cost: float
    fresh: bool


async def evaluate(folder: Path, options: EvalOptions) -> EvalResult:
    cases = read_cases(options.cases_file)
    found = find_agent(root_of(Path()), options.handle)
    agent, agent_files = _reviewer(found.definition, options.model), found.setup_files()
    settings = session_settings()
    # The judge keeps the usual model, so that runs with different `--model`s have one judge.
    judge_model = options.judge_model or settings.model or options.model
    settings = _for_eval(settings, options)
    connector = require_connector(settings)
    model, judge_model = await _resolve(
        connector, agent, judge_model, with_judge=options.judge, use_proxy=settings.model_proxy
    )
    if options.max_cost:
        _require_prices(connector, model, judge_model)

    limits = settings.model_dump(include=set(SESSION_SETTINGS))
    checkpoint = Checkpoint(cases, agent.model_dump_json(), agent_files, limits, model, judge_model)
    if options.fresh:
        checkpoint.clear()
    results = checkpoint.load()
    pending = {number: case for number, case in enumerate(cases, 1) if number not in results}
    forecast = cost_forecast(
        connector,
        model,
        cases=len(pending),
        tokens_per_case=int(tighter_limit(agent.max_tokens, settings.token_budget_per_session)),
        cents_per_case=tighter_limit(agent.max_cost_cents, settings.max_cost_cents),
        max_cost=options.max_cost,
    )
    with EvalProgress(f"{agent.handle} on {model}", len(cases), len(results), forecast) as progress:
        async with open_playground(folder, settings, Screen(stderr=True)) as playground:
            models = playground.engine.services.models
            judge = None
            if judge_model:
                judge = MeaningJudge(models, connector, judge_model, settings.model_proxy)
            runner = CaseRunner(
                playground=playground,
                agent=agent,
                agent_files=agent_files,
                sources=CaseSources(pending.values(), options.cases_file.parent, folder),
                judge=judge,
                max_cost=options.max_cost,
            )
            ran = await _run_all(runner, pending, options.jobs, checkpoint, progress)
    if not any(result.status == "skipped" for result in ran):
        checkpoint.clear()
    return summarize(
        sorted([*results.values(), *ran], key=lambda result: result.number),
        agent=agent.handle,
        model=model,
        matched_by="place and meaning" if judge_model else "place",
        labels=sorted({case.labels for case in cases} - {""}),
    )


async def _run_all(
    runner: CaseRunner,
    cases: Mapping[int, Case],
    jobs: int,
    checkpoint: Checkpoint,
    progress: EvalProgress,
) -> list[CaseResult]:
    slots = asyncio.Semaphore(jobs)

    async def run(number: int, case: Case) -> CaseResult:
        async with slots:
            result = await runner.run(number, case)
        if result.status == "scored":
            checkpoint.add(result)
        progress.advance(result)
        return result

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run(number, case)) for number, case in cases.items()]
    return [task.result() for task in tasks]


def _reviewer(agent: AgentDefinition, model: str | None) -> AgentDefinition:
    if "submit_review" not in agent.offered_tools(on_pull_request=True):
        raise EvaluationError(f"{agent.handle} is no review agent: it lacks `submit_review`.")
    if model is None:
        return agent
    return agent.model_copy(update={"model": model, "model_is_hint": False, "model_fallbacks": ()})


def _for_eval(settings: Settings, options: EvalOptions) -> Settings:
    """The cap is the app's daily budget, so it also stops the reviews that are under way."""
    changes = {
        "tokens_per_day": 0,
        "cost_cents_per_day": 100 * options.max_cost,
        "model": options.model or settings.model,
    }
    if "model_wait_seconds" not in settings.model_fields_set:
        changes["model_wait_seconds"] = MODEL_WAIT_SECONDS
    return settings.model_copy(update=changes)


async def _resolve(
    connector: Connector,
    agent: AgentDefinition,
    judge_model: str | None,
    *,
    with_judge: bool,
    use_proxy: bool,
) -> tuple[str, str | None]:
    """The reviewer's model and the judge's, found as a session would find them."""
    async with Models() as models:

        async def resolve(candidates: Sequence[str], *, hint: bool) -> str:
            try:
                chain = await models.resolve_chain(
                    connector, candidates, hint=hint, allow_private=True, use_proxy=use_proxy
                )
            except ModelError as error:
                raise EvaluationError(str(error)) from None
            return chain[0]

        # No stored connector exists here. If the agent names one, its model is only a hint.
        falls_back = (agent.provider or connector.name).lower() != connector.name
        model = await resolve(agent.model_candidates, hint=agent.model_is_hint or falls_back)
        return model, await resolve([judge_model or model], hint=False) if with_judge else None


def _require_prices(connector: Connector, *models: str | None) -> None:
    for model in filter(None, models):
        if not has_price(connector, model):
            raise EvaluationError(f"--max-cost needs a price for {model}. Set REPOCREW_PRICES.")
