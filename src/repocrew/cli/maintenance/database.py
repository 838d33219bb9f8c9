"""Work on the server's database, which none of these commands creates or migrates."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from repocrew.settings import Settings, SettingsError
from repocrew.store import records
from repocrew.store.database import Database, DatabaseUnavailable
from repocrew.store.migrations import LATEST, revision
from repocrew.store.vault import Vault, known_keys

LOCK_SECONDS = 30


def sqlite_file(settings: Settings) -> Path | None:
    return None if settings.uses_postgres else Path(sa.make_url(settings.database).database or "")


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    _require_file(settings)
    try:
        with closing(Database(settings.database)) as db:
            yield db
    except (DatabaseUnavailable, sa.exc.DatabaseError, sqlite3.Error) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        raise SettingsError(f"DATABASE_URL cannot be used: {cause}") from error
    except ModuleNotFoundError as error:
        raise SettingsError(f"DATABASE_URL needs the package {error.name}") from error


async def has_schema(db: Database) -> bool:
    """Returns False until the server has started once."""
    current = await db.read(revision)
    if current and current != LATEST:
        raise SettingsError(
            f"DATABASE_URL holds schema {current}, and this repocrew has {LATEST}. "
            "`repocrew serve` migrates an older one."
        )
    return current is not None


def vault_of(settings: Settings) -> Vault:
    if not (keys := known_keys(settings)):
        raise SettingsError("REPOCREW_SECRET_KEY is not set, and REPOCREW_DATA_DIR holds no key")
    return Vault(keys)


def copy_database(settings: Settings, target: Path) -> None:
    """The target appears whole or not at all, and only its owner can read it."""
    if (source := _require_file(settings)) is None:
        raise SettingsError("DATABASE_URL names a Postgres database: back it up with pg_dump")
    if str(target.resolve()) in {f"{source.resolve()}{end}" for end in ("", "-wal", "-shm")}:
        raise SettingsError(f"{target} is the live database: name another file")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "copy").absolute()
        draft.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(source, timeout=LOCK_SECONDS)) as live:
                live.execute("VACUUM INTO ?", [str(draft)])
        except sqlite3.Error as error:
            raise SettingsError(f"{source} cannot be copied: {error}") from error
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)


async def reseal_all(settings: Settings) -> int:
    with open_database(settings) as db:
        if not await has_schema(db):
            raise SettingsError("DATABASE_URL holds no repocrew database")
        count = await db.write(records.reseal, vault_of(settings))
        _purge_old_rows(db)
    return count


def _purge_old_rows(db: Database) -> None:
    """Replaced rows linger in the database's files, where an old key would still open them."""
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if not db.is_sqlite:
            connection.exec_driver_sql("VACUUM FULL records")
            return
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise SettingsError("The database was too busy to drop its old rows: run this again")


def _require_file(settings: Settings) -> Path | None:
    if (file := sqlite_file(settings)) and not file.is_file():
        raise SettingsError(
            f"There is no database at {file}: set REPOCREW_DATA_DIR or DATABASE_URL"
        )
    return file
