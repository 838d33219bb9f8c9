"""Pages that begin after a row's sort key, so that none shifts as rows come and go."""

import base64
from collections.abc import Mapping
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter

Row = sa.Row[*tuple[Any, ...]]
# A whole number that both databases can compare.
Id = Annotated[int, Field(ge=0, lt=2**63)]


class BadCursor(Exception):
    pass


class Paging(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = None
    """The `next` of the page before."""


def page(
    db: sa.Connection,
    query: sa.Select[*tuple[Any, ...]],
    order: Mapping[sa.Column[Any], Any],
    paging: Paging,
    *,
    descending: bool = True,
) -> tuple[list[Row], str | None]:
    """Rows, and the next cursor. `order` gives the sort key's columns, each with its type."""
    key_type: TypeAdapter[Any] = TypeAdapter(tuple[*order.values()])  # type: ignore[valid-type]
    if paging.cursor:
        try:
            values = key_type.validate_json(base64.urlsafe_b64decode(paging.cursor + "=="))
        except ValueError:
            raise BadCursor from None
        last = sa.tuple_(*(sa.literal(v, c.type) for v, c in zip(values, order, strict=True)))
        query = query.where(sa.tuple_(*order) < last if descending else sa.tuple_(*order) > last)
    query = query.order_by(*(column.desc() if descending else column for column in order))
    rows = list(db.execute(query.limit(paging.limit + 1)))
    if len(rows) <= paging.limit:
        return rows, None
    rows.pop()
    key = key_type.dump_json(tuple(rows[-1]._mapping[column] for column in order))
    return rows, base64.urlsafe_b64encode(key).decode().rstrip("=")
