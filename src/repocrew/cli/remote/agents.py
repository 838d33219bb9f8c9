"""`repocrew agent`."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api, fetch_list, url_path
from repocrew.cli.remote.common import (
    AnyRepository,
    AnyScope,
    AsJson,
    RecordId,
    Scope,
    group,
    pairs,
    rows,
    show,
)
from repocrew.cli.terminal import fail, quoted_lines, say

commands = group("agent", "List a repository's agents, and manage the stored ones.")

Definition = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="An agent file, or a spec in JSON.")
]


@commands.command("list")
def list_(
    repository: AnyRepository = None, scope: AnyScope = None, as_json: AsJson = False
) -> None:
    """List all the agents that apply to a repository, or else the stored ones."""
    if repository:
        crew = call_api("GET", url_path("repos", *repository.split("/"), "agents"))
        show(crew, as_json, *_crew_lines(crew["agents"]))
        return
    stored = fetch_list("agents", scope=scope)
    entries = (
        (a["handle"], a["spec"]["kind"], a["scope"], a["spec"]["model"], a["id"]) for a in stored
    )
    show({"agents": stored}, as_json, *rows("HANDLE KIND SCOPE MODEL ID", entries))


@commands.command("show")
def show_(agent_id: RecordId, as_json: AsJson = False) -> None:
    """Show a stored agent."""
    agent = call_api("GET", url_path("agents", agent_id))
    fields = {name: v for name, v in agent["spec"].items() if v or name == "enabled"}
    text = quoted_lines(fields.pop("instructions", ""))
    show(agent, as_json, *pairs({"scope": agent["scope"], **fields}), "", *text)


@commands.command()
def create(file: Definition, scope: Scope = "system", as_json: AsJson = False) -> None:
    """Store an agent."""
    agent = call_api("POST", "/agents", {"scope": scope, "spec": _spec(file)})
    show(agent, as_json, f"Stored {agent['handle']} at {agent['scope']} as {agent['id']}.")


@commands.command()
def update(agent_id: RecordId, file: Definition, as_json: AsJson = False) -> None:
    """Replace every field of a stored agent."""
    agent = call_api("PUT", url_path("agents", agent_id), {"spec": _spec(file)})
    show(agent, as_json, f"Replaced {agent['handle']}.")


@commands.command()
def avatar(
    agent_id: RecordId, image: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
) -> None:
    """Upload a stored agent's avatar: PNG, JPEG, GIF or WebP, under 1 MB."""
    agent = call_api("PUT", url_path("agents", agent_id, "avatar"), image.read_bytes())
    say(f"{agent['handle']} has a new avatar.")


@commands.command()
def delete(agent_id: RecordId) -> None:
    """Delete a stored agent. Its sessions stay readable."""
    call_api("DELETE", url_path("agents", agent_id))
    say("Deleted.")


def _crew_lines(agents: list[Json]) -> list[str]:
    entries = (
        (a["handle"], a["kind"], a["source"], a["model"], _state(a), a["id"]) for a in agents
    )
    remarks = [f"error: {error}" for agent in agents for error in agent["errors"]]
    remarks += [f"{a['handle']} shadows {place}" for a in agents for place in a["shadows"]]
    remarks += [line for agent in agents if (line := _schedule_line(agent))]
    return [*rows("HANDLE KIND SOURCE MODEL STATE ID", entries), *remarks]


def _schedule_line(agent: Json) -> str | None:
    if agent.get("schedule_stopped"):
        return f"The schedule of {agent['handle']} has stopped, since its runs keep failing."
    if moment := agent.get("next_run"):
        return f"Next run of {agent['handle']}: {datetime.fromisoformat(moment):%Y-%m-%d %H:%M} UTC"
    return None


def _state(agent: Json) -> str:
    return "error" if agent["errors"] else "ok" if agent["enabled"] else "disabled"


def _spec(file: Path) -> Json:
    if file.suffix.lower() != ".json":
        return _spec_of_agent_file(file)
    try:
        written = json.loads(file.read_bytes())
    except ValueError as error:
        fail(f"{file} is not JSON: {error}")
    # Also accept the output of `show --json`, which wraps the spec.
    spec: Json = written.get("spec", written) if isinstance(written, dict) else written
    return spec


def _spec_of_agent_file(file: Path) -> Json:
    from repocrew.agents.definition import AgentDefinition
    from repocrew.agents.files import parse_file

    # This folder's files are parsed strictly, as stored agents are.
    [parsed] = parse_file(f".distroface/agents/{file.name}", file.read_bytes())
    if parsed.errors:
        fail(*(f"{file}:{each.line}: {each.message}" for each in parsed.errors))
    written = parsed.definition
    stored = AgentDefinition.model_validate(written.to_spec())
    may_approve = written.comment_only_reviews and stored.grants("submit_review")
    if written.dont_ask or may_approve or stored.tool_names != written.tool_names:
        fail(f"{file} limits the agent in a way that only a file can. List its `tools` by name.")
    return stored.to_spec()
