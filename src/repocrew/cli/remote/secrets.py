"""`repocrew secret`."""

from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api, fetch_list, url_path
from repocrew.cli.remote.common import (
    AnyScope,
    AsJson,
    RecordId,
    Scope,
    group,
    hidden_input,
    rows,
    show,
)
from repocrew.cli.terminal import say

commands = group("secret", "Manage the secrets that agents' sandboxes may use.")


@commands.command("list")
def list_(scope: AnyScope = None, as_json: AsJson = False) -> None:
    """List the secrets, without their values."""
    found = fetch_list("secrets", scope=scope)
    show({"secrets": found}, as_json, *rows("NAME SCOPE HOSTS REPOSITORIES ID", map(_row, found)))


@commands.command("set")
def set_(
    name: str,
    hosts: Annotated[list[str], typer.Option("--host", help="A host that it may be sent to.")],
    repositories: Annotated[
        list[str] | None,
        typer.Option("--repository", help="At org or system scope, one that may use it; a glob."),
    ] = None,
    scope: Scope = "system",
    as_json: AsJson = False,
) -> None:
    """Store or replace a secret. Its value is read from a prompt or stdin."""
    old = next((each for each in fetch_list("secrets", scope=scope) if each["name"] == name), None)
    spec = {"name": name, "hosts": hosts, "repositories": repositories or []}
    body = {"spec": spec | {"value": hidden_input(name)}}
    if old:
        secret = call_api("PUT", url_path("secrets", old["id"]), body)
    else:
        secret = call_api("POST", "/secrets", {"scope": scope, **body})
    show(secret, as_json, f"Stored {name} at {secret['scope']} as {secret['id']}.")


@commands.command()
def delete(secret_id: RecordId) -> None:
    """Delete a secret."""
    call_api("DELETE", url_path("secrets", secret_id))
    say("Deleted.")


def _row(secret: Json) -> tuple[object, ...]:
    bounds = (", ".join(secret["spec"][name]) for name in ("hosts", "repositories"))
    return secret["name"], secret["scope"], *bounds, secret["id"]
