"""`repocrew usage` and `repocrew why`."""

import re
from collections.abc import Iterator
from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api, fetch_list
from repocrew.cli.remote.common import (
    AnyScope,
    AsJson,
    Limit,
    rows,
    short_time,
    show,
)
from repocrew.text.money import total_cost
from repocrew.text.plural import plural

BAR_WIDTH = 20

commands = typer.Typer()


@commands.command()
def usage(
    scope: AnyScope = None,
    days: Annotated[int, typer.Option(help="Days in UTC, ending with today.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show sessions, tokens and cost by day, agent and repository, and findings' outcomes."""
    spent = call_api("GET", "/usage", scope=scope, days=days)
    lines, unpriced = [], spent.get("unpriced", [])
    for by in ("day", "agent", "repository"):
        used = (each for each in spent[f"by_{by}"] if each["sessions"] or each["tokens"])
        entries = ((each["name"], *_figures(each, each["name"] in unpriced)) for each in used)
        lines += [*rows(f"{by.upper()} SESSIONS TOKENS COST", entries), ""]
    if weeks := sorted(spent.get("outcomes", []), key=lambda week: week["agent"]):
        lines += [*rows("AGENT WEEK ADDRESSED DISMISSED IGNORED SHARE", map(_week_row, weeks)), ""]
    _, tokens, cost = _figures(spent["total"], bool(unpriced))
    total = f"In all: {plural(spent['total']['sessions'], 'session')}, {tokens} tokens, {cost}."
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
    found = fetch_list("deliveries", limit, scope=scope, number=named[2])
    lines = [line for delivery in reversed(found) for line in _explained(delivery)]
    lines = lines or [f"No delivery is stored for {item}."]
    if refused := call_api("GET", "/deliveries", scope=scope, limit=1).get("bad_signatures"):
        lines.append(refused["explanation"])
    show({"deliveries": found, "bad_signatures": refused}, as_json, *lines)


def _figures(spent: Json, is_partial: bool) -> tuple[str, str, str]:
    cost = total_cost(spent["cost_cents"], is_partial)
    return f"{spent['sessions']:,}", f"{spent['tokens']:,}", cost


def _week_row(week: Json) -> list[object]:
    share = week["addressed_share"]
    counts = (week[name] for name in ("addressed", "dismissed", "ignored"))
    return [week["agent"], week["week"], *counts, f"{share:4.0%} {'#' * round(BAR_WIDTH * share)}"]


def _explained(delivery: Json) -> Iterator[str]:
    event = f"{delivery['event']}.{delivery['action']} by {delivery['actor']}"
    yield f"{short_time(delivery['received_at'])}  {event}: {delivery['outcome'] or 'Waiting.'}"
    if url := delivery.get("url"):
        yield f"  {url}"
    for each in delivery["decisions"]:
        result = f"started session {each['session_id']}" if each["started"] else "not started"
        yield f"  {each['agent']}: {result}: {each['reason']}"
