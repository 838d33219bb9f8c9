"""`repocrew serve`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "0.0.0.0",
    poll: Annotated[
        bool,
        typer.Option(
            "--poll", help="Read events from the App's delivery log: no public address needed."
        ),
    ] = False,
) -> None:
    """Serve webhooks, workers and the dashboard on PORT."""
    import asyncio

    from repocrew import serving
    from repocrew.settings import SettingsError

    try:
        asyncio.run(serving.serve(host, poll=poll))
    except SettingsError as error:
        typer.echo(f"repocrew cannot start. {error}", err=True)
        raise typer.Exit(1) from None
