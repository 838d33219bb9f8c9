"""`repocrew doctor`: each part is tested on its own, so that one fault hides no other."""

import os
import re
from collections.abc import AsyncIterator, Callable

from repocrew.app import probed_sandbox, redactor_for
from repocrew.cli.maintenance.database import has_schema, opened, sqlite_file, vault_of
from repocrew.cli.maintenance.diagnostic import Diagnostic, fault, note, ok
from repocrew.cli.maintenance.github_check import check_github
from repocrew.cli.maintenance.model_check import check_models
from repocrew.cli.terminal import say
from repocrew.settings import Settings, SettingsError, load_settings
from repocrew.store import records
from repocrew.text.redaction import Redactor

Check = Callable[[Settings], AsyncIterator[Diagnostic]]


async def examine() -> bool:
    """Prints what it finds, and says whether all is well."""
    settings, unusable = _read_settings()
    redact = redactor_for(settings) if settings else Redactor()
    faults = 0

    def tell(part: str, finding: Diagnostic) -> None:
        nonlocal faults
        faults += finding.level == "FAULT"
        say(f"{finding.level:<5}  {part:<10}  {redact(finding.text)}")

    for line in unusable:
        tell("settings", fault(line))
    for part, check, needs in _CHECKS:
        if settings is None or any(line.startswith(needs) for line in unusable):
            tell(part, note("Not tested, until the settings are mended."))
            continue
        try:
            async for finding in check(settings):
                tell(part, finding)
        except SettingsError as error:
            tell(part, fault(error))
        except OSError as error:
            tell(part, fault(error, "REPOCREW_DATA_DIR"))
    say("", f"{faults} fault{'s' * (faults != 1)}." if faults else "All is well.")
    return not faults


def _read_settings() -> tuple[Settings | None, list[str]]:
    """With its default in place of each unusable value, and a line about each of those."""
    try:
        return load_settings(), []
    except SettingsError as error:
        lines = str(error).splitlines()
    named = {re.split(r"\W", line)[0] for line in lines}
    defaults = {
        str(field.validation_alias or name): field.default
        for name, field in Settings.model_fields.items()
        if str(field.validation_alias or f"REPOCREW_{name.upper()}") in named
    }
    try:
        return load_settings(**defaults), lines
    except SettingsError:
        return None, lines


async def _check_operation(settings: Settings) -> AsyncIterator[Diagnostic]:
    folder = settings.data_dir.absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        yield ok(f"Data is kept in {folder}.")
    else:
        yield fault(f"{nearest} is not a folder that can be written to", "REPOCREW_DATA_DIR")
    if not settings.admin_token:
        yield note("Without REPOCREW_ADMIN_TOKEN, the API and its commands are closed.")
    if not settings.enabled:
        yield note("REPOCREW_ENABLED is false, so nothing starts.")


async def _check_database(settings: Settings) -> AsyncIterator[Diagnostic]:
    if (file := sqlite_file(settings)) and not file.exists():
        yield note(f"`repocrew serve` will create {file}.")
        return
    with opened(settings) as db:
        if not await has_schema(db):
            yield note("It answers, and `repocrew serve` will create the tables.")
            return
        yield ok("It answers, and its schema is this release's.")
        if sealed := await db.read(records.with_secrets):
            vault = vault_of(settings)
            for record in sealed:
                vault.open(record.sealed or "")
            yield ok("The stored keys and secrets can be read.")


async def _check_sandbox(settings: Settings) -> AsyncIterator[Diagnostic]:
    if not (reason := (await probed_sandbox(settings)).unavailable):
        yield ok("It starts.")
    elif settings.allow_commands:
        yield fault(f"It cannot start: {reason}. To do without, set REPOCREW_ALLOW_COMMANDS=false")
    else:
        yield note(f"Commands are off. It could not start either: {reason}")


# Each with the beginnings of the names of the settings without which it would test the wrong thing.
_CHECKS: tuple[tuple[str, Check, tuple[str, ...]], ...] = (
    ("settings", _check_operation, ()),
    ("GitHub", check_github, ("GITHUB_",)),
    ("models", check_models, ("OPENAI_", "ANTHROPIC_", "REPOCREW_MODEL", "REPOCREW_CONTEXT")),
    ("database", _check_database, ("DATABASE_URL",)),
    ("sandbox", _check_sandbox, ("REPOCREW_SANDBOX",)),
)
