"""What GitHub's answers mean."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from repocrew.github.errors import GitHubError, NotFound, Refused

T = TypeVar("T")

RATE_LIMIT_SECONDS = 60
LONGEST_RATE_LIMIT_SECONDS = 3660
LONGEST_EXPLANATION = 2000


class _Detail(BaseModel):
    message: str | None = None
    field: str | None = None
    code: str | None = None
    type: str | None = None

    def __str__(self) -> str:
        return self.message or " ".join(filter(None, (self.field, self.code)))


class _Complaint(BaseModel):
    """The body of an error, from REST or GraphQL."""

    message: str = ""
    errors: list[_Detail | str] | str = []

    def __str__(self) -> str:
        details = self.errors if isinstance(self.errors, str) else "; ".join(map(str, self.errors))
        return ": ".join(filter(None, (self.message, details)))[:LONGEST_EXPLANATION]

    def has(self, kind: str) -> bool:
        return any(isinstance(error, _Detail) and error.type == kind for error in self.errors)


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@dataclass(frozen=True, slots=True)
class ApiResponse:
    asked: str
    """Method and path, for messages."""
    status: int
    headers: Mapping[str, str]
    body: bytes
    next_query: str | None = None
    """The query string of the next page."""
    from_cache: bool = False

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def parse(self, shape: type[T]) -> T:
        try:
            parsed: T = _adapter(shape).validate_json(self.text)  # type: ignore[arg-type]
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
            message = f"The answer to {self.asked} is not what GitHub sends: {problem}"
            # The cause would print the body, which may hold a token.
            raise GitHubError(self.status, message) from None
        return parsed

    def has_graphql_errors(self) -> bool:
        return b'"errors"' in self.body and bool(self._complaint().errors)

    def rate_limit_wait(self) -> float | None:
        """For a failure: the seconds to wait if a rate limit caused it, else None."""
        if self.status not in (200, 403, 429):
            return None
        retry_after = self.headers.get("retry-after", "")
        reset = self.headers.get("x-ratelimit-reset", "")
        if retry_after.isdecimal():
            return min(int(retry_after), LONGEST_RATE_LIMIT_SECONDS)
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return min(max(int(reset) - time.time(), 0) + 1, LONGEST_RATE_LIMIT_SECONDS)
        complaint = self._complaint()
        said_so = complaint.has("RATE_LIMITED") or "rate limit" in complaint.message.lower()
        return RATE_LIMIT_SECONDS if said_so or self.status == 429 else None

    def explain(self) -> str:
        said = str(self._complaint())
        return f"GitHub answered {self.status} to {self.asked}" + (f": {said}" if said else "")

    def refusal(self) -> GitHubError:
        missing = self.status == 404 or self._complaint().has("NOT_FOUND")
        return (NotFound if missing else Refused)(self.status, self.explain())

    def _complaint(self) -> _Complaint:
        try:
            return _Complaint.model_validate_json(self.text)
        except ValidationError:  # A proxy's page, or no body.
            return _Complaint()
