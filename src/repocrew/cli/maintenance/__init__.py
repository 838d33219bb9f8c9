"""Commands that run beside the server, on its own settings and database."""

import re
from pathlib import Path
from typing import Annotated

import typer

from repocrew.cli.terminal import failing_on, say

commands = typer.Typer()

LIVE_PLAN = """\
This tests the App against {name}, which should be a scratch repository. It writes:

  - two branches named repocrew-doctor-*, with two commits
  - a pull request between them, with a check run, a review, a reply and a reaction
  - an issue, with a comment and, for a moment, a label
  - a review request and an assignment, for the author of the default branch's last commit

It then closes the pull request and the issue, and deletes the branches. Watchers are notified,
and GitHub keeps closed items. The default branch is not touched, and no model is called.
"""


@commands.command()
def doctor(
    live: Annotated[
        str | None,
        typer.Option(metavar="OWNER/REPO", help="Try every kind of request in this repository."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before --live writes.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a report without secrets.")
    ] = False,
) -> None:
    """Test the settings, database, App, connectors and sandbox. Exits 1 on any fault."""
    import asyncio

    from repocrew.cli.maintenance.doctor_checks import run_checks

    if live is not None:
        if not re.fullmatch(r"[\w-]+/[\w.-]+", live, re.ASCII):
            raise typer.BadParameter("give it as OWNER/REPO", param_hint="--live")
        if not (yes and as_json):
            say(*LIVE_PLAN.format(name=live).split("\n"), err=as_json)
        if not yes:
            typer.confirm("Go on?", abort=True, err=as_json)
    raise typer.Exit(0 if asyncio.run(run_checks(live, as_json=as_json)) else 1)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Write a consistent copy of the SQLite database, also while the server runs."""
    from repocrew.cli.maintenance.database import copy_database
    from repocrew.settings import SettingsError, load_settings
    from repocrew.store.vault import key_file

    with failing_on(SettingsError, OSError):
        settings = load_settings()
        copy_database(settings, file)
    key = "REPOCREW_SECRET_KEY" if settings.secret_key else key_file(settings)
    say(f"Wrote {file}. Its keys and secrets can be read only with {key}: keep that too.")


@commands.command()
def rekey() -> None:
    """Encrypt the stored keys and secrets again, with the first key of REPOCREW_SECRET_KEY."""
    import asyncio

    from repocrew.cli.maintenance.database import reseal_all
    from repocrew.settings import SettingsError, load_settings
    from repocrew.store.vault import key_file

    with failing_on(SettingsError, OSError):
        settings = load_settings()
        count = asyncio.run(reseal_all(settings))
    say(f"Stored values encrypted with the newest key: {count}.")
    say("Only backups from before now need an older key.")
    if settings.secret_key and key_file(settings).exists():
        say(f"{key_file(settings)} holds an older key.")
