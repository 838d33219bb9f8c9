"""What the requests and views of all operations have in common."""

from typing import Annotated

from pydantic import BaseModel, Field

from repocrew.store.paging import Paging

ItemNumber = Annotated[int, Field(ge=1, lt=2**31)]


class Request(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    pass


class View(BaseModel, frozen=True, use_attribute_docstrings=True):
    pass


class ListQuery(Paging, frozen=True):
    scope: str | None = None
    """`system`, `org:NAME` or `repo:OWNER/NAME`. Without it, all that you may see."""


class Page(View, frozen=True):
    next: str | None
    """The `cursor` of the next page, if there is one."""
