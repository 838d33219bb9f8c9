"""`repocrew demo` and `repocrew try`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

INTERRUPTED = 130

# Takes a folder that is removed afterwards, and gives whether all went well.
Play = Callable[[Path], Awaitable[bool]]


@commands.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay running afterwards, to show the dashboard.")
    ] = False,
) -> None:
    """Watch the starter agents triage, answer, review and fix, on a simulated GitHub."""
    from repocrew.playground.demo import run_demo

    _run(lambda folder: run_demo(folder, keep=keep))


@commands.command("try")
def try_agent(
    handle: Annotated[str, typer.Argument(help="An agent of this working copy.")],
    base: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="What to compare with. Default: the main branch."),
    ] = None,
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The agent's task.")] = "",
) -> None:
    """Run an agent on this working copy's changes, and print what it would post."""
    from repocrew.playground.trial import run_trial

    task = prompt.encode(errors="replace").decode().strip()
    _run(lambda folder: run_trial(folder, handle, base, task))


def _run(play: Play) -> None:
    import asyncio
    import io
    import shutil
    import sys
    import tempfile

    from repocrew.playground import PlaygroundError
    from repocrew.settings import SettingsError
    from repocrew.text.terminal import for_terminal

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        if not shutil.which("git"):
            raise PlaygroundError("This needs git, which is not on the PATH.")
        with tempfile.TemporaryDirectory(prefix="repocrew-") as folder:
            went_well = asyncio.run(_until_stopped(play, Path(folder)))
    except (PlaygroundError, SettingsError, OSError) as error:
        typer.echo(for_terminal(str(error)), err=True)
        raise typer.Exit(1) from None
    except asyncio.CancelledError:
        raise typer.Exit(INTERRUPTED) from None
    raise typer.Exit(0 if went_well else 1)


async def _until_stopped(play: Play, folder: Path) -> bool:
    """A signal cancels it, so that the servers stop and the folder is removed."""
    import asyncio
    import signal

    playing = asyncio.ensure_future(play(folder))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, playing.cancel)
    return await playing
