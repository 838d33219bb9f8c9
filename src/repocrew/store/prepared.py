"""The statements that every session runs, built and compiled once.

SQLAlchemy's overhead is ten times what SQLite takes to run such a statement. So on SQLite they
go straight to the driver, with the SQL and the value conversions that SQLAlchemy made.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from repocrew.store.database import Upsert

Statement = sa.Select[*tuple[Any, ...]] | sa.UpdateBase
# A row has the attributes and the `_asdict` method of a named tuple.
Row = Any


def param(name: str) -> sa.BindParameter[Any]:
    """Return a named parameter for a prepared statement."""
    return sa.bindparam(name)


class Prepared:
    """A compiled statement. Values are passed by name, and none may be a list for `IN`."""

    def __init__(self, statement: Statement, on_postgres: Statement | None = None) -> None:
        self._on_sqlite = statement
        self._on_postgres = statement if on_postgres is None else on_postgres
        self._compiled: dict[tuple[str, ...], _ForSqlite] = {}

    @classmethod
    def upsert(cls, table: sa.Table, finish: Callable[[Upsert], Statement]) -> "Prepared":
        return cls(finish(sqlite.insert(table)), finish(postgresql.insert(table)))

    def run(self, db: sa.Connection, /, **values: Any) -> int:
        """Execute the statement, and return the number of rows that it changed."""
        if db.dialect.name != "sqlite":
            return db.execute(self._on_postgres, values).rowcount
        return int(self._for_sqlite(db, values).execute(db, values).rowcount)

    def all(self, db: sa.Connection, /, **values: Any) -> Sequence[Row]:
        if db.dialect.name != "sqlite":
            return db.execute(self._on_postgres, values).all()
        compiled = self._for_sqlite(db, values)
        return [compiled.read(row) for row in compiled.execute(db, values).fetchall()]

    def first(self, db: sa.Connection, /, **values: Any) -> Row | None:
        return next(iter(self.all(db, **values)), None)

    def one(self, db: sa.Connection, /, **values: Any) -> Row:
        [row] = self.all(db, **values)
        return row

    def _for_sqlite(self, db: sa.Connection, names: Iterable[str]) -> "_ForSqlite":
        if (key := tuple(names)) not in self._compiled:
            self._compiled[key] = _ForSqlite(self._on_sqlite, db.dialect, key)
        return self._compiled[key]


class _ForSqlite:
    def __init__(self, statement: Statement, dialect: sa.Dialect, names: Sequence[str]) -> None:
        compiled: Any = statement.compile(dialect=dialect, column_keys=list(names))
        self._sql = str(compiled)
        defaults = {column.key: column.default.arg for column in compiled.insert_prefetch}
        self._constants = compiled.construct_params(dict.fromkeys(names)) | defaults
        self._parameters = [
            (name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for name in compiled.positiontup
        ]
        columns: Any = statement.exported_columns
        self._readers = [
            c.type.dialect_impl(dialect).result_processor(dialect, None) for c in columns
        ]
        self._row: Any = namedtuple("Row", columns.keys(), rename=True)  # type: ignore[misc]

    def execute(self, db: sa.Connection, values: dict[str, Any]) -> Any:
        known = self._constants | values
        bound = [write(known[name]) if write else known[name] for name, write in self._parameters]
        driver: Any = db.connection.driver_connection
        return driver.execute(self._sql, bound)

    def read(self, row: Sequence[Any]) -> Row:
        pairs = zip(self._readers, row, strict=True)
        return self._row._make([read(value) if read else value for read, value in pairs])
