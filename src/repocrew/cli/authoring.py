"""Commands for people who write agent files. They work offline, on a working copy."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from repocrew.cli.terminal import failing_on, say, table
from repocrew.text.plural import plural

if TYPE_CHECKING:
    from repocrew.agents.files import AgentFile, Problem
    from repocrew.agents.writing import WriteResult

commands = typer.Typer()

Folder = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="The root of the working copy.")
]
_NO_AGENTS = "No agents found. Name the repository's root, or add some with `repocrew init`."


class ExportTarget(StrEnum):
    claude = "claude"
    cursor = "cursor"
    codex = "codex"
    copilot = "copilot"


class OptionalStarter(StrEnum):
    ci_doctor = "ci-doctor"
    weekly_report = "weekly-report"
    docs_drift = "docs-drift"
    release_notes = "release-notes"


@commands.command()
def check(
    path: Folder = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """List a working copy's agents and their problems. Exits 1 on any error."""
    with _no_garbage_collection(), failing_on(OSError):
        from repocrew.agents.working_copy import load_agents
        from repocrew.cli.next_runs import NextRuns, with_interval_warning

        own, shared = load_agents(path), load_agents(path, shared=True)
    agents = [with_interval_warning(agent) for agent in (*own.agents, *shared.agents)]
    general, next_runs = [*own.warnings, *shared.warnings], NextRuns(path)
    errors = [*own.errors, *shared.errors]
    if as_json:
        report = {
            "agents": [_as_json(agent, next_runs.of(agent)) for agent in agents],
            "instruction_files": own.instruction_files,
            "warnings": [str(warning) for warning in general],
        }
        typer.echo(json.dumps(report, indent=2))
    else:
        warnings = [*general, *(warning for agent in agents for warning in agent.warnings)]
        say(*(_table(agents) if agents else [_NO_AGENTS]), "")
        if lines := list(next_runs.lines(agents)):
            say(*lines, "")
        if own.instruction_files:
            say(f"Repository instructions: {', '.join(own.instruction_files)}", "")
        _report(len(agents), errors, warnings)
    raise typer.Exit(1 if errors else 0)


@commands.command()
def init(
    path: Folder = Path(),
    also: Annotated[
        list[OptionalStarter] | None,
        typer.Option("--with", help="Also write this starter. It may be repeated."),
    ] = None,
) -> None:
    """Write starter agents (reviewer, coder, helper, triage) into a working copy."""
    from repocrew.agents.writing import write_starters

    with failing_on(OSError):
        for outcome in write_starters(path, also or ()):
            _print_result(outcome)
    say("", "Edit them, run `repocrew check`, and merge them into the default branch.")


@commands.command()
def export(
    to: Annotated[ExportTarget, typer.Option(help="The tool whose format to write.")],
    path: Folder = Path(),
) -> None:
    """Write the agents in another tool's format, warning of each field it cannot carry."""
    from repocrew.agents.working_copy import load_agents
    from repocrew.agents.writing import write_export

    with failing_on(OSError):
        found = load_agents(path)
        for agent in found.agents:
            _print_result(write_export(path, agent, to))
    if not found.agents:
        say(_NO_AGENTS)
    raise typer.Exit(1 if found.errors else 0)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Turn off garbage collection, which is wasted on objects that live until the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _print_result(outcome: "WriteResult") -> None:
    path, skipped, warnings = outcome
    say(
        f"Skipped {path}: {skipped}." if skipped else f"Wrote {path}",
        *(f"  warning: {warning}" for warning in warnings),
    )


def _as_json(file: "AgentFile", next_run: datetime | None) -> dict[str, object]:
    from repocrew.agents.files import describe

    fields = describe(file.definition, file.path, file.errors, file.warnings, file.shadows)
    return {**fields, "next_run": next_run and f"{next_run:%Y-%m-%dT%H:%M:%SZ}"}


def _table(agents: "list[AgentFile]") -> list[str]:
    rows = [("HANDLE", "KIND", "STATE", "TOOLS", "APPROVAL", "FILE", "TRIGGERS")]
    for file in agents:
        agent = file.definition
        state = "error" if file.errors else "ok" if agent.enabled else "disabled"
        events = ", ".join(dict.fromkeys(event.split(":")[0] for event in agent.triggers.events))
        tools = str(len(agent.tool_names))
        rows.append((file.handle, agent.kind, state, tools, agent.approval, file.path, events))
    return table(rows)


def _report(agents: int, errors: "list[Problem]", warnings: "list[Problem]") -> None:
    lines = [
        f"{problem.path}:{problem.line}: {severity}: {problem.message}"
        for severity, problems in (("warning", warnings), ("error", errors))
        for problem in problems
    ]
    counts = plural(agents, "agent"), plural(len(errors), "error"), plural(len(warnings), "warning")
    say(*lines, ", ".join(counts))
