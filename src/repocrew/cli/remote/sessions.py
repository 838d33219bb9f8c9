"""`repocrew session`."""

import json
from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api, events, fetch_list, url_path
from repocrew.cli.remote.common import (
    AnyRepository,
    AsJson,
    Limit,
    Repository,
    group,
    rows,
    short_time,
    show,
)
from repocrew.cli.remote.transcript import place, session_lines, status, step_lines
from repocrew.cli.terminal import fail, say
from repocrew.text.money import dollars

commands = group("session", "List, start, watch and control sessions.")

Id = Annotated[int, typer.Argument(metavar="ID")]
RequestId = Annotated[
    str | None, typer.Option("--request", help="Decide only if this request is the one waiting.")
]


@commands.command("list")
def list_(
    repository: AnyRepository = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    state: Annotated[str | None, typer.Option(help="Such as waiting_approval.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List sessions, newest first."""
    scope = repository and f"repo:{repository}"
    found = fetch_list("sessions", limit, scope=scope, agent=agent, state=state)
    heading = "ID AGENT ON STATE VERDICT TOKENS COST STARTED TITLE"
    show({"sessions": found}, as_json, *rows(heading, map(_row, found)))


@commands.command("show")
def show_(session_id: Id, as_json: AsJson = False) -> None:
    """Show a session, with what waits for approval or its answer."""
    session = call_api("GET", url_path("sessions", session_id))
    show(session, as_json, *session_lines(session))


@commands.command()
def start(
    repository: Repository,
    agent: str,
    prompt: Annotated[str, typer.Option(help="The task.")] = "",
    number: Annotated[int | None, typer.Option(help="The issue or pull request.")] = None,
    ref: Annotated[str | None, typer.Option(help="The branch to work from.")] = None,
    as_json: AsJson = False,
) -> None:
    """Start an agent."""
    request = {"agent": agent, "prompt": prompt, "number": number, "ref": ref}
    _print_session(
        call_api("POST", url_path("repos", *repository.split("/"), "sessions"), request), as_json
    )


@commands.command()
def watch(session_id: Id, as_json: AsJson = False) -> None:
    """Print the transcript as it grows. Exits 1 unless the session ends in success."""
    state = None
    for name, data in events(url_path("sessions", session_id, "events")):
        if as_json:
            typer.echo(json.dumps({"event": name, "data": data}))
        elif name == "step" and (lines := step_lines(data["step"])):
            say(*lines)
        elif name != "step" and data["state"] != state:
            state = data["state"]
            _print_session(data, as_json=False)
        if name == "end":
            raise typer.Exit(0 if data["conclusion"] == "success" else 1)
    fail("The server ended the stream before the session ended.")


@commands.command()
def approve(
    session_id: Id,
    request: RequestId = None,
    every: Annotated[bool, typer.Option("--all", help="From now on, ask only for diffs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Approve what a session waits for."""
    _post_action(session_id, "approve", as_json, id=request, all=every)


@commands.command()
def reject(
    session_id: Id,
    note: Annotated[str, typer.Option(help="What the model is told.")] = "",
    request: RequestId = None,
    as_json: AsJson = False,
) -> None:
    """Reject what a session waits for. The session goes on."""
    _post_action(session_id, "reject", as_json, id=request, note=note)


@commands.command()
def cancel(session_id: Id, as_json: AsJson = False) -> None:
    """End a live session."""
    _post_action(session_id, "cancel", as_json)


@commands.command("continue")
def continue_(
    session_id: Id,
    prompt: Annotated[str, typer.Option(help="The new instruction.")],
    as_json: AsJson = False,
) -> None:
    """Continue a finished session, with the same history and branch."""
    _post_action(session_id, "continue", as_json, prompt=prompt)


@commands.command()
def rerun(session_id: Id, as_json: AsJson = False) -> None:
    """Run a finished session again, as a new one."""
    _post_action(session_id, "rerun", as_json)


def _post_action(session_id: int, verb: str, as_json: bool, **request: object) -> None:
    _print_session(call_api("POST", url_path("sessions", session_id, verb), request), as_json)


def _print_session(session: Json, as_json: bool) -> None:
    line = f"Session {session['id']}: {status(session)}. {session['reason']}"
    show(session, as_json, line.rstrip())


def _row(session: Json) -> tuple[object, ...]:
    # A delegate has a row of its own, so its caller's row leaves out what it used.
    used = session.get("own_usage") or session["usage"]
    return (
        session["id"],
        session["agent"],
        place(session),
        status(session),
        session["verdict"],
        f"{used['tokens']:,}",
        dollars(used["cost_cents"]),
        short_time(session["created_at"]),
        session["title"][:50],
    )
