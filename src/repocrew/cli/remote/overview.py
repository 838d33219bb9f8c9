"""`repocrew usage`, `why` and `memory`."""

import re
from collections.abc import Iterator
from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, address, ask, listed
from repocrew.cli.remote.common import (
    AnyRepository,
    AnyScope,
    AsJson,
    Limit,
    RecordId,
    group,
    rows,
    show,
    when,
)
from repocrew.cli.terminal import say
from repocrew.text.money import total_cost

BAR_WIDTH = 20

commands = typer.Typer()
memory = group("memory", "Read and erase the notes and lessons that agents keep.")


@commands.command()
def usage(
    scope: AnyScope = None,
    days: Annotated[int, typer.Option(help="Days in UTC, ending with today.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show sessions, tokens and cost by day, agent and repository, and findings' outcomes."""
    spent = ask("GET", "/usage", scope=scope, days=days)
    lines, unpriced = [], spent.get("unpriced", [])
    for by in ("day", "agent", "repository"):
        used = (each for each in spent[f"by_{by}"] if each["sessions"] or each["tokens"])
        entries = ((each["name"], *_figures(each, each["name"] in unpriced)) for each in used)
        lines += [*rows(f"{by.upper()} SESSIONS TOKENS COST", entries), ""]
    if weeks := sorted(spent.get("outcomes", []), key=lambda week: week["agent"]):
        lines += [*rows("AGENT WEEK ADDRESSED DISMISSED IGNORED SHARE", map(_week_row, weeks)), ""]
    total = "In all: {} sessions, {} tokens, {}.".format(*_figures(spent["total"], bool(unpriced)))
    show(spent, as_json, *lines, total)


@commands.command()
def why(
    item: Annotated[str, typer.Argument(metavar="OWNER/REPO#N")],
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Say, for an item's newest deliveries, why each agent did or did not start."""
    if not (named := re.fullmatch(r"([^/]+/[^/#]+)#([0-9]+)", item)):
        raise typer.BadParameter("write it as OWNER/REPO#N")
    scope = f"repo:{named[1]}"
    found = listed("deliveries", limit, scope=scope, number=named[2])
    lines = [line for delivery in reversed(found) for line in _explained(delivery)]
    lines = lines or [f"No delivery is stored for {item}."]
    if refused := ask("GET", "/deliveries", scope=scope, limit=1).get("bad_signatures"):
        lines.append(refused["explanation"])
    show({"deliveries": found, "bad_signatures": refused}, as_json, *lines)


@memory.command("list")
def list_(
    repository: AnyRepository = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List notes and lessons, newest first."""
    found = listed("memories", scope=repository and f"repo:{repository}", agent=agent)
    fields = "id", "repository", "agent", "memory", "subject", "text"
    entries = ([*(note[name] for name in fields), _source(note)] for note in found)
    show({"memories": found}, as_json, *rows(f"{' '.join(fields).upper()} SOURCE", entries))


@memory.command()
def erase(memory_id: RecordId) -> None:
    """Erase a note or a lesson."""
    ask("DELETE", address("memories", memory_id))
    say("Erased.")


def _figures(spent: Json, is_partial: bool) -> tuple[str, str, str]:
    cost = total_cost(spent["cost_cents"], is_partial)
    return f"{spent['sessions']:,}", f"{spent['tokens']:,}", cost


def _week_row(week: Json) -> list[object]:
    share = week["addressed_share"]
    counts = (week[name] for name in ("addressed", "dismissed", "ignored"))
    return [week["agent"], week["week"], *counts, f"{share:4.0%} {'#' * round(BAR_WIDTH * share)}"]


def _source(note: Json) -> str:
    if not note.get("url"):
        return ""
    return f"{note['url']} (for {', '.join(note['paths']) or 'all paths'})"


def _explained(delivery: Json) -> Iterator[str]:
    event = f"{delivery['event']}.{delivery['action']} by {delivery['actor']}"
    yield f"{when(delivery['received_at'])}  {event}: {delivery['outcome'] or 'Waiting.'}"
    if url := delivery.get("url"):
        yield f"  {url}"
    for each in delivery["decisions"]:
        result = f"started session {each['session_id']}" if each["started"] else "not started"
        yield f"  {each['agent']}: {result}: {each['reason']}"
