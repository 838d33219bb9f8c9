"""`repocrew serve`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "0.0.0.0",
) -> None:
    """Serve webhooks, workers and the dashboard on PORT."""
    import asyncio

    from repocrew.settings import SettingsError

    try:
        asyncio.run(_serve(host))
    except SettingsError as error:
        typer.echo(f"repocrew cannot start. {error}", err=True)
        raise typer.Exit(1) from None


async def _serve(host: str) -> None:
    import asyncio
    import logging
    import signal

    from repocrew import app, logs
    from repocrew.settings import load_settings

    settings = load_settings()
    redact = app.redactor_for(settings)
    logs.configure(redact)
    stopping = asyncio.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(name, stopping.set)
    async with app.running(settings, redact, host) as node:
        logging.getLogger(__name__).info("Listening on http://%s:%d", host, node.port)
        await stopping.wait()
