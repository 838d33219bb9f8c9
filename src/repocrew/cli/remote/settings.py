"""`repocrew settings`, `pause` and `resume`."""

from typing import Annotated

import typer

from repocrew.cli.remote.client import Json, call_api
from repocrew.cli.remote.common import AsJson, Scope, assignments, group, plain, rows, show
from repocrew.cli.terminal import fail

commands = group("settings", "Show and change the settings of a scope.")
pause_commands = typer.Typer()


@commands.command("show")
def show_(scope: Scope = "system", as_json: AsJson = False) -> None:
    """Show the values in force, and which are set at this scope."""
    _print(call_api("GET", "/settings", scope=scope), as_json)


@commands.command("set")
def set_(
    values: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...")],
    scope: Scope = "system",
    as_json: AsJson = False,
) -> None:
    """Set values. Org and repo scope may only tighten."""
    _print(_change(scope, assignments(values)), as_json)


@commands.command()
def unset(names: list[str], scope: Scope = "system", as_json: AsJson = False) -> None:
    """Remove a scope's own values, so that it inherits them again."""
    _print(_change(scope, dict.fromkeys(names)), as_json)


@pause_commands.command()
def pause(scope: Scope = "system", as_json: AsJson = False) -> None:
    """The emergency stop: cancel what runs in a scope, and start nothing there."""
    settings = _change(scope, {"enabled": False})
    show(settings, as_json, f"Paused at {settings['scope']}.")


@pause_commands.command()
def resume(scope: Scope = "system", as_json: AsJson = False) -> None:
    """Lift a pause."""
    settings = _change(scope, {"enabled": None})
    if not settings["effective"]["enabled"]:
        fail(f"{settings['scope']} stays paused, by a wider scope or by REPOCREW_ENABLED=false.")
    show(settings, as_json, f"Resumed at {settings['scope']}.")


def _change(scope: str, values: Json) -> Json:
    return call_api("PATCH", "/settings", {"scope": scope, "spec": values})


def _print(settings: Json, as_json: bool) -> None:
    entries = (
        (name, "here" if name in settings["spec"] else None, _value(value))
        for name, value in settings["effective"].items()
    )
    show(settings, as_json, *rows("SETTING SET VALUE", entries))


def _value(value: object) -> str:
    return ",".join(value) if isinstance(value, list) else plain(value)
