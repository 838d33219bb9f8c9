"""Migrates a database to the current schema."""

from pathlib import Path

import sqlalchemy as sa

from repocrew.settings import SettingsError
from repocrew.store.database import lock_across_nodes

# This is the newest revision in `versions/`. It lets most start-ups skip loading Alembic.
LATEST = "0006"
VERSIONS = "alembic_version"


def migrate(db: sa.Connection) -> None:
    lock_across_nodes(db, "repocrew migrations")
    current = revision(db)
    if current == LATEST:
        return
    if current and current > LATEST:
        raise SettingsError(
            f"DATABASE_URL holds schema {current}, from a newer repocrew; this one knows {LATEST}"
        )
    _upgrade(db)


def revision(db: sa.Connection) -> str | None:
    if not sa.inspect(db).has_table(VERSIONS):
        return None
    return db.scalar(sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(VERSIONS)))


def _upgrade(db: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
