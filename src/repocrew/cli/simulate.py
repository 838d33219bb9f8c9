"""`repocrew simulate`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def simulate(
    webhook_url: Annotated[str, typer.Option(help="Where to send deliveries.")],
    env_file: Annotated[
        Path, typer.Option(dir_okay=False, help="Written once listening, with the App's settings.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback; 0 picks one.")] = 0,
    delay_ms: Annotated[int, typer.Option(min=0, help="Slows the App's API requests.")] = 0,
) -> None:
    """Run a local GitHub, backed by real git repositories, until interrupted."""
    import asyncio

    if not webhook_url.startswith(("http://", "https://")):
        raise typer.BadParameter("must be an http or https URL", param_hint="--webhook-url")
    try:
        with tempfile.TemporaryDirectory(prefix="repocrew-simulator-") as folder:
            asyncio.run(_run(Path(folder), webhook_url, env_file, port, delay_ms))
    except OSError as error:
        typer.echo(f"The simulator cannot run: {error}", err=True)
        raise typer.Exit(1) from error


async def _run(folder: Path, webhook_url: str, env_file: Path, port: int, delay_ms: int) -> None:
    import asyncio
    import signal

    from repocrew.simulator import Simulator

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Simulator(folder, webhook_url, port, delay_ms) as simulator:
        await asyncio.to_thread(_write_settings, env_file, simulator.env)
        typer.echo(f"Simulating GitHub at {simulator.url}. The App's settings are in {env_file}.")
        await stop.wait()


def _write_settings(path: Path, settings: dict[str, str]) -> None:
    """Write the file atomically, since other programs read it as soon as it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.writelines(f"{name}={value}\n" for name, value in settings.items())
    Path(draft.name).replace(path)
