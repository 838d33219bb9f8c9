"""The `repocrew` command. Each module adds its commands, and imports heavy parts lazily."""

import typer

from repocrew.cli import authoring, evaluation, maintenance, playground, remote, serve, simulate

app = typer.Typer(
    help="Run the agents that your repositories declare, as a GitHub App.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (serve, playground, evaluation, authoring, remote, maintenance, simulate):
    app.add_typer(module.commands)


def main() -> None:
    app(prog_name="repocrew")
