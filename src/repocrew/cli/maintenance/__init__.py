"""Commands that run beside the server, on its own settings and database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from repocrew.cli.terminal import fail, say

commands = typer.Typer()


@commands.command()
def doctor() -> None:
    """Test the settings, database, App, connectors and sandbox. Exits 1 on any fault."""
    import asyncio

    from repocrew.cli.maintenance.examination import examine

    raise typer.Exit(0 if asyncio.run(examine()) else 1)


@commands.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Write a consistent copy of the SQLite database, also while the server runs."""
    from repocrew.cli.maintenance.database import copy_database
    from repocrew.settings import load_settings
    from repocrew.store.vault import key_file

    with _explained():
        settings = load_settings()
        copy_database(settings, file)
    key = "REPOCREW_SECRET_KEY" if settings.secret_key else key_file(settings)
    say(f"Wrote {file}. Its keys and secrets can be read only with {key}: keep that too.")


@commands.command()
def rekey() -> None:
    """Encrypt the stored keys and secrets again, with the first key of REPOCREW_SECRET_KEY."""
    import asyncio

    from repocrew.cli.maintenance.database import reseal_all
    from repocrew.settings import load_settings
    from repocrew.store.vault import key_file

    with _explained():
        settings = load_settings()
        count = asyncio.run(reseal_all(settings))
    say(f"Stored values encrypted with the newest key: {count}.")
    say("Only backups from before now need an older key.")
    if settings.secret_key and key_file(settings).exists():
        say(f"{key_file(settings)} holds an older key.")


@contextmanager
def _explained() -> Iterator[None]:
    from repocrew.settings import SettingsError

    try:
        yield
    except (SettingsError, OSError) as error:
        fail(*str(error).splitlines())
