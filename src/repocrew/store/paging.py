"""Keyset pagination, so that pages do not shift as rows are added and removed."""

import base64
from collections.abc import Mapping
from datetime import UTC, datetime
from types import GenericAlias
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter

Row = sa.Row[*tuple[Any, ...]]
# These bounds keep an id within the integers that both databases can compare.
Id = Annotated[int, Field(ge=0, lt=2**63)]
# These bounds keep a time from overflowing when it is converted to another zone.
Time = Annotated[
    AwareDatetime, Field(gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]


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
    """Return a page of rows and the next cursor. `order` maps each sort column to its type."""
    shape: Any = GenericAlias(tuple, tuple(order.values()))
    key_type: TypeAdapter[Any] = TypeAdapter(shape)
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
