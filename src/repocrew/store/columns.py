"""Column types that behave the same on SQLite and Postgres."""

from datetime import UTC, datetime

import sqlalchemy as sa

# SQLite auto-increments only a column that is declared as INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Stores a time as UTC and restores its zone on reading, since SQLite keeps no zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class SafeText(sa.TypeDecorator[str]):
    """Replaces NUL, which Postgres refuses, and lone surrogates, which both drivers refuse."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()
