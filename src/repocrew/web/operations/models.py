"""What the requests and views of all operations have in common."""

from datetime import date
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints

from repocrew.store.paging import Paging

ItemNumber = Annotated[int, Field(ge=1, lt=2**31)]
# The limit is that of a comment on GitHub.
UserText = Annotated[str, StringConstraints(strip_whitespace=True, max_length=65_536)]


def _without_hash(value: object) -> object:
    return value.strip().removeprefix("#") if isinstance(value, str) else value


# Filters also take a number or a handle as it is written on GitHub: `#3`, `@Coder`.
ItemFilter = Annotated[ItemNumber, BeforeValidator(_without_hash)]
HandleFilter = Annotated[str, AfterValidator(lambda handle: handle.strip().lstrip("@").lower())]
Day = Annotated[date, Field(ge=date(2000, 1, 1), lt=date(3000, 1, 1))]


class RequestModel(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    pass


class View(BaseModel, frozen=True, use_attribute_docstrings=True):
    pass


class ListQuery(Paging, frozen=True):
    scope: str | None = None
    """`system`, `org:NAME` or `repo:OWNER/NAME`. Without it, all that you may see."""


class Page(View, frozen=True):
    next: str | None
    """The `cursor` of the next page, if there is one."""
