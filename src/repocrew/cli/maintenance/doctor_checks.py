"""`repocrew doctor`: each part is tested on its own, so that one fault hides no other."""

import logging
import os
import re
from collections.abc import AsyncIterator, Callable

from repocrew.app import probed_sandbox, redactor_for
from repocrew.cli.maintenance.database import has_schema, open_database, sqlite_file, vault_of
from repocrew.cli.maintenance.diagnostic import Diagnostic, DoctorReport, fault, note, ok
from repocrew.cli.maintenance.github_check import check_github
from repocrew.cli.maintenance.live.run import run_live
from repocrew.cli.maintenance.model_check import check_models
from repocrew.settings import Settings, SettingsError, load_settings
from repocrew.store import records
from repocrew.text.redaction import Redactor

Check = Callable[[Settings], AsyncIterator[Diagnostic]]


async def run_checks(live_repository: str | None = None, *, as_json: bool = False) -> bool:
    """Prints the results, and returns whether all is well. A live run tests only GitHub."""
    settings, unusable = _read_settings()
    report = DoctorReport(redactor_for(settings) if settings else Redactor(), as_json=as_json)
    # Each failed request is reported as a fault, so the client need not log it too.
    logging.getLogger("repocrew.github").setLevel(logging.ERROR)
    for line in unusable:
        report.add("settings", fault(line))
    for part, check, prefixes in _CHECKS:
        if live_repository and check is not check_github:
            continue
        if settings is None or any(line.startswith(prefixes) for line in unusable):
            report.add(part, note("Not tested, until the settings are fixed."))
            continue
        try:
            async for diagnostic in check(settings):
                report.add(part, diagnostic)
            if live_repository:
                await run_live(settings, live_repository, report)
        except SettingsError as error:
            report.add(part, fault(error))
        except OSError as error:
            report.add(part, fault(error, "REPOCREW_DATA_DIR"))
    report.finish()
    return not report.faults


def _read_settings() -> tuple[Settings | None, list[str]]:
    """Returns the settings with defaults for unusable values, and a line about each of those."""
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


async def _check_basics(settings: Settings) -> AsyncIterator[Diagnostic]:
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
    with open_database(settings) as db:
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


# A check is skipped if a setting whose name starts with one of its prefixes is unusable.
_CHECKS: tuple[tuple[str, Check, tuple[str, ...]], ...] = (
    ("settings", _check_basics, ()),
    ("GitHub", check_github, ("GITHUB_",)),
    ("models", check_models, ("OPENAI_", "ANTHROPIC_", "REPOCREW_MODEL", "REPOCREW_CONTEXT")),
    ("database", _check_database, ("DATABASE_URL",)),
    ("sandbox", _check_sandbox, ("REPOCREW_SANDBOX",)),
)
