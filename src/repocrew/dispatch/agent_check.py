"""The check on a pull request that changes agent files. They are only parsed, never run."""

import asyncio
import logging
from collections.abc import Iterable, Sequence, Set

from repocrew.agents.files import AgentFile, AgentFiles, Problem, is_agent_path
from repocrew.agents.next_run import interval_warning
from repocrew.agents.powers import PowerChange, power_changes
from repocrew.catalog import Crew
from repocrew.dispatch.event_context import EventContext, paths_of
from repocrew.github import Annotation, CheckReport, HeadMoved, NotFound, Refused
from repocrew.text.outgoing import clip, code_span, fenced, table_cell
from repocrew.triggers.events import Pull
from repocrew.triggers.subscriptions import subscription_warnings

log = logging.getLogger(__name__)

NAME = "repocrew agent files"
MAX_ANNOTATIONS = 100
MAX_SUMMARY = 50_000
# Each file that is read costs a request from the installation's quota.
MAX_OUTSIDER_FILES = 50

TOO_MANY = CheckReport(
    title="Not checked: too many files",
    summary=(
        f"This changes agent files, and more than {MAX_OUTSIDER_FILES} files that could be read as "
        "agents. That many are checked only for people with write access: one of them can close "
        "and reopen the pull request, or run `repocrew check` on its branch."
    ),
    conclusion="action_required",
)


async def check_agent_files(ctx: EventContext, crew: Crew) -> None:
    pull = ctx.item.pull
    if pull is None or ctx.event.kind not in {"opened", "reopened", "synchronize", "retargeted"}:
        return
    try:
        if report := await _examine(ctx, crew, pull):
            await ctx.post_check(NAME, pull.head_sha, report)
    except HeadMoved:
        return  # The push has a delivery of its own.
    except (Refused, NotFound) as error:
        log.warning("GitHub refused the agent-file check: %s", error)


async def _examine(ctx: EventContext, crew: Crew, pull: Pull) -> CheckReport | None:
    repository, changes = ctx.event.repository, await ctx.changes()
    changed = paths_of(changes)
    in_use = crew.files.sources - crew.files.rules.sources
    changes_own = changes.incomplete or changed & in_use or any(map(is_agent_path, changed))
    is_dot_github = repository.full_name.endswith("/.github")
    changes_shared = is_dot_github and any(is_agent_path(path, shared=True) for path in changed)
    if not (changes_own or changes_shared):
        return None
    # A symbolic link can turn any folder into an agent folder, so files count wherever they are.
    readable = sum(path.lower().endswith((".md", ".mdc", ".toml")) for path in changed)
    if (changes.incomplete or readable > MAX_OUTSIDER_FILES) and not await ctx.by_writer():
        return TOO_MANY
    base = changes.merge_base or await ctx.repo.git.merge_base(pull.base_sha, pull.head_sha)

    async def files_at(commit: str) -> AgentFiles:
        parts = [await ctx.services.catalog.files_at(repository, commit)]
        if changes_shared:
            parts.append(await ctx.services.catalog.files_at(repository, commit, shared=True))
        return _joined(parts)

    before, after = await asyncio.gather(files_at(base), files_at(pull.head_sha))
    subscribed = await ctx.services.github.subscriptions()
    minutes = crew.policy.min_schedule_minutes
    return await asyncio.to_thread(_report, before, after, changed, subscribed, minutes)


def _joined(parts: Sequence[AgentFiles]) -> AgentFiles:
    return AgentFiles(
        agents=tuple(agent for part in parts for agent in part.agents),
        warnings=tuple(warning for part in parts for warning in part.warnings),
    )


def _trigger_warnings(file: AgentFile, subscribed: Sequence[str], minutes: int) -> list[Problem]:
    """These depend on the server, so reading the file cannot find them."""
    messages = subscription_warnings(file.definition.triggers, subscribed)
    messages += filter(None, [interval_warning(file.definition, minutes)])
    return [file.problem_at("triggers", message) for message in messages]


def _report(
    before: AgentFiles,
    after: AgentFiles,
    changed: Set[str],
    subscribed: Sequence[str],
    min_schedule_minutes: int,
) -> CheckReport:
    # What was wrong before, in a file that is left alone, is not this pull request's fault.
    known = set(before.errors)
    errors = [each for each in after.errors if each.path in changed or each not in known]
    warnings = [*after.warnings, *(each for agent in after.agents for each in agent.warnings)]
    of_triggers = [
        warning
        for file in after.agents
        if file.path in changed
        for warning in _trigger_warnings(file, subscribed, min_schedule_minutes)
    ]
    annotations = [Annotation(path=p.path, line=p.line, message=p.message) for p in errors]
    annotations += [
        Annotation(path=p.path, line=p.line, message=p.message, level="warning")
        for p in (*of_triggers, *warnings)
        if p.path in changed
    ]
    problems = [*errors, *of_triggers][:MAX_ANNOTATIONS]
    listed = fenced("\n".join(map(str, problems))) if problems else ""
    summary = f"{listed}\n\n{_table(power_changes(before.agents, after.agents))}".strip()
    return CheckReport(
        title=f"{len(errors) or 'No'} error{'' if len(errors) == 1 else 's'} in agent files",
        summary=clip(summary, MAX_SUMMARY),
        conclusion="failure" if errors else "success",
        annotations=tuple(annotations[:MAX_ANNOTATIONS]),
    )


def _table(changes: Sequence[PowerChange]) -> str:
    if not changes:
        return "No agent gains or loses a power."
    rows = ["| Agent | Power | Gains | Loses |", "|---|---|---|---|"]
    for each in changes:
        cells = code_span(each.handle), each.power, _listed(each.gained), _listed(each.lost)
        rows.append(f"| {' | '.join(map(table_cell, cells))} |")
    return "\n".join(rows)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(code_span, names))
