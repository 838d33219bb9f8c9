"""`repocrew memory`."""

from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api, fetch_list, url_path
from repocrew.cli.remote.common import (
    AnyRepository,
    AsJson,
    RecordId,
    group,
    rows,
    show,
)
from repocrew.cli.terminal import say

commands = group("memory", "Read and erase the notes and lessons that agents keep.")


@commands.command("list")
def list_(
    repository: AnyRepository = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List notes and lessons, newest first."""
    found = fetch_list("memories", scope=repository and f"repo:{repository}", agent=agent)
    fields = "id", "repository", "agent", "memory", "subject", "text"
    entries = ([*(note[name] for name in fields), _source(note)] for note in found)
    show({"memories": found}, as_json, *rows(f"{' '.join(fields).upper()} SOURCE", entries))


@commands.command()
def erase(memory_id: RecordId) -> None:
    """Erase a note or a lesson."""
    call_api("DELETE", url_path("memories", memory_id))
    say("Erased.")


def _source(note: Json) -> str:
    if not note.get("url"):
        return ""
    return f"{note['url']} (for {', '.join(note['paths']) or 'all paths'})"
