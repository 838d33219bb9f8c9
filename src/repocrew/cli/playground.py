"""`repocrew demo` and `repocrew try`."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

INTERRUPTED = 130

# A job gets a folder that is removed afterwards, and returns whether it succeeded.
Job = Callable[[Path], Awaitable[bool]]


@commands.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay running afterwards, to show the dashboard.")
    ] = False,
) -> None:
    """Watch the starter agents triage, answer, review and fix, on a simulated GitHub."""
    from repocrew.playground.demo import run_demo

    run_in_temporary_folder(lambda folder: run_demo(folder, keep=keep))


@commands.command("try")
def try_agent(
    handle: Annotated[str, typer.Argument(help="An agent of this working copy.")],
    base: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="What to compare with. Default: the main branch."),
    ] = None,
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="The agent's task.")] = "",
    pull_url: Annotated[
        str | None,
        typer.Option(
            "--pr", metavar="URL", help="A real pull request, read with GITHUB_TOKEN if it is set."
        ),
    ] = None,
) -> None:
    """Run an agent on your changes or on a pull request, and print what it would post."""
    if base and pull_url:
        raise typer.BadParameter("a pull request has its own base", param_hint="--base")
    from repocrew.playground.trial import run_trial

    task = prompt.encode(errors="replace").decode().strip()
    run_in_temporary_folder(
        lambda folder: run_trial(folder, handle, base=base, pull_url=pull_url, prompt=task)
    )


def run_in_temporary_folder(job: Job) -> None:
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
            went_well = asyncio.run(_until_stopped(job, Path(folder)))
    except (PlaygroundError, SettingsError, OSError) as error:
        typer.echo(for_terminal(str(error)), err=True)
        raise typer.Exit(1) from None
    except asyncio.CancelledError:
        raise typer.Exit(INTERRUPTED) from None
    raise typer.Exit(0 if went_well else 1)


async def _until_stopped(job: Job, folder: Path) -> bool:
    """A signal cancels the job, so that the servers stop and the folder is removed."""
    import asyncio
    import signal

    running = asyncio.ensure_future(job(folder))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    return await running
