"""The errors with which an operation refuses a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from repocrew.store.paging import BadCursor

NO_ACCESS = "The App is not installed on that repository, is suspended, or lacks a permission."


class Refusal(Exception):
    """An operation refuses a request. The message is shown to the person who made it."""

    status: ClassVar[int]


class Forbidden(Refusal):
    status = 403


class Missing(Refusal):
    """It does not exist, or the viewer may not know that it does."""

    status = 404


class Conflict(Refusal):
    """The name is taken, or the present state does not allow it."""

    status = 409


class FieldError(BaseModel, frozen=True):
    field: str
    message: str


class Invalid(Refusal):
    status = 422

    def __init__(self, *field_errors: FieldError) -> None:
        super().__init__("; ".join(f"{each.field}: {each.message}" for each in field_errors))
        self.field_errors = field_errors

    @classmethod
    def at(cls, field: str, message: str) -> Self:
        return cls(FieldError(field=field, message=message))


@contextmanager
def validating() -> Iterator[None]:
    """Raises `Invalid` for what a model refuses. The input is left out: it may be a secret."""
    try:
        yield
    except ValidationError as error:
        raise Invalid(*map(_field_error, error.errors(include_input=False)[:20])) from None
    except BadCursor:
        raise Invalid.at("cursor", "This is not the `next` of this list.") from None


def _field_error(error: ErrorDetails) -> FieldError:
    path = [str(part) for part in error["loc"]]
    if (key := error.get("ctx", {}).get("key")) and path[-1:] != [key]:
        path.append(key)
    message = error["msg"].removeprefix("Value error, ")
    return FieldError(field=".".join(path)[:200] or "body", message=message)
