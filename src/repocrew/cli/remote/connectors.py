"""`repocrew connector`."""

from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api, fetch_list, url_path
from repocrew.cli.remote.common import (
    AnyScope,
    AsJson,
    RecordId,
    Scope,
    assignments,
    group,
    hidden_input,
    pairs,
    rows,
    show,
)
from repocrew.cli.terminal import say

commands = group("connector", "Manage the stored model endpoints.")

Fields = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FIELD=VALUE]...", help="Such as default_model=NAME is_default=true."),
]
Key = Annotated[bool, typer.Option("--key", help="Read the API key from a prompt or stdin.")]
Headers = Annotated[
    list[str] | None, typer.Option("--header", help="A header's name. Its value is read likewise.")
]


@commands.command("list")
def list_(scope: AnyScope = None, as_json: AsJson = False) -> None:
    """List the stored connectors."""
    found = fetch_list("connectors", scope=scope)
    show({"connectors": found}, as_json, *rows("NAME SCOPE URL MODEL DEFAULT ID", map(_row, found)))


@commands.command("show")
def show_(connector_id: RecordId, as_json: AsJson = False) -> None:
    """Show a connector, without its key or its headers' values."""
    connector = call_api("GET", url_path("connectors", connector_id))
    more = {name: connector[name] for name in ("scope", "has_api_key", "header_names")}
    show(connector, as_json, *pairs(connector["spec"] | more))


@commands.command()
def create(
    name: str,
    base_url: str,
    fields: Fields = None,
    scope: Scope = "system",
    key: Key = False,
    headers: Headers = None,
    as_json: AsJson = False,
) -> None:
    """Store a connector."""
    spec = {"name": name, "base_url": base_url} | _changes(fields, key, headers)
    connector = call_api("POST", "/connectors", {"scope": scope, "spec": spec})
    show(connector, as_json, f"Stored {name} at {connector['scope']} as {connector['id']}.")


@commands.command()
def update(
    connector_id: RecordId,
    fields: Fields = None,
    key: Key = False,
    headers: Headers = None,
    as_json: AsJson = False,
) -> None:
    """Change the fields that are given. At a new host, the key and headers must be given again."""
    path = url_path("connectors", connector_id)
    old = call_api("GET", path)
    new = call_api("PUT", path, {"spec": old["spec"] | _changes(fields, key, headers)})
    warning = " It has no key now." if old["has_api_key"] and not new["has_api_key"] else ""
    show(new, as_json, f"Changed {new['name']}.{warning}")


@commands.command()
def delete(connector_id: RecordId) -> None:
    """Delete a connector. Stored and locked agents that name it no longer start."""
    call_api("DELETE", url_path("connectors", connector_id))
    say("Deleted.")


def _changes(fields: list[str] | None, key: bool, headers: list[str] | None) -> Json:
    changes = assignments(fields or ())
    if key:
        changes["api_key"] = hidden_input("API key")
    if headers:
        changes["headers"] = {name: hidden_input(name) for name in headers}
    return changes


def _row(connector: Json) -> tuple[object, ...]:
    spec = connector["spec"]
    about = spec["base_url"], spec["default_model"], "yes" if spec["is_default"] else None
    return connector["name"], connector["scope"], *about, connector["id"]
