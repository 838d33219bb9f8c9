"""The arguments and the output that the remote commands share."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from repocrew.cli.remote.client import Json
from repocrew.cli.terminal import say, table


def group(name: str, help_text: str) -> typer.Typer:
    return typer.Typer(name=name, help=help_text, no_args_is_help=True)


def _scope(written: str | None) -> str | None:
    return f"repo:{written}" if written and "/" in written and ":" not in written else written


def _repository(written: str | None) -> str | None:
    if written is not None and written.count("/") != 1:
        raise typer.BadParameter("write it as OWNER/REPO")
    return written


_SCOPE = typer.Option(help="system, org:NAME or repo:OWNER/NAME.", callback=_scope)
_REPOSITORY = typer.Argument(metavar="OWNER/REPO", callback=_repository, show_default=False)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Scope = Annotated[str, _SCOPE]
AnyScope = Annotated[str | None, _SCOPE]
Repository = Annotated[str, _REPOSITORY]
AnyRepository = Annotated[str | None, _REPOSITORY]
RecordId = Annotated[str, typer.Argument(metavar="ID", help="As `list` shows it.")]
Limit = Annotated[int, typer.Option(min=1, help="How many to show.")]


def show(answer: Json, as_json: bool, *lines: str) -> None:
    if as_json:
        typer.echo(json.dumps(answer, indent=2))
    else:
        say(*lines)


def rows(heading: str, entries: Iterable[Sequence[object]]) -> list[str]:
    """Format a table whose column names are the words of `heading`."""
    return table([heading.split(), *entries])


def pairs(values: Json) -> list[str]:
    return table((name, plain(value)) for name, value in values.items())


def plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def short_time(moment: str) -> str:
    return moment[:16].replace("T", " ")


def assignments(written: Iterable[str]) -> Json:
    """Parse `NAME=VALUE` arguments. A value that is not valid JSON is taken as text."""
    values = {}
    for each in written:
        name, equals, value = each.partition("=")
        if not equals:
            raise typer.BadParameter("write each as NAME=VALUE")
        try:
            values[name] = json.loads(value)
        except ValueError:
            values[name] = value
    return values


def hidden_input(what: str) -> str:
    """Read a secret from a prompt or stdin, because arguments show in history and in `ps`."""
    if sys.stdin.isatty():
        return str(typer.prompt(what, hide_input=True, err=True))
    if not (line := sys.stdin.readline().removeprefix("\ufeff").strip()):
        raise typer.BadParameter(f"standard input holds no line for: {what}")
    return line
