"""Interprets GitHub's responses: their bodies, errors, pages and rate limits."""

import re
import time
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from gidgethub import sansio
from pydantic import BaseModel, TypeAdapter, ValidationError
from yarl import URL

from repocrew.github.errors import GitHubError, NotFound, Refused

T = TypeVar("T")

RATE_LIMIT_SECONDS = 60
MAX_GUESSED_WAIT_SECONDS = 480
MAX_WAIT_SECONDS = 3660
MAX_EXPLANATION = 2000

# A message can quote a branch's name, so "abuse" counts only as a word on its own.
_RATE_LIMITED = re.compile(r"rate limit|submitted too quickly|(?<![\w/.-])abuse(?![\w/-])", re.I)
_DIFF_TOO_LARGE = "diff is taking too long to generate"
_GRAPHQL_OUTAGE = "Something went wrong while executing your query"


class _ErrorDetail(BaseModel):
    message: str | None = None
    field: str | None = None
    code: str | None = None
    type: str | None = None

    def __str__(self) -> str:
        return self.message or " ".join(filter(None, (self.field, self.code)))


class _ErrorBody(BaseModel):
    """The body of an error, from REST or GraphQL."""

    message: str = ""
    errors: list[_ErrorDetail | str] | str = []

    def __str__(self) -> str:
        details = self.errors if isinstance(self.errors, str) else "; ".join(map(str, self.errors))
        return ": ".join(filter(None, (self.message, details)))[:MAX_EXPLANATION]

    def has(self, *kinds: str) -> bool:
        details = (each for each in self.errors if isinstance(each, _ErrorDetail))
        return any(each.type in kinds or each.code in kinds for each in details)


@cache
def _adapter(result_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(result_type)


@dataclass(frozen=True, slots=True)
class ApiResponse:
    request: str
    """The method and path, for messages."""
    status: int
    headers: Mapping[str, str]
    body: bytes
    from_cache: bool = False

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def next_query(self) -> str | None:
        """The next page's query. The rest of the link is ignored, so it cannot lead elsewhere."""
        _, _, link = sansio.decipher_response(200, {"link": self.headers.get("link", "")}, b"")
        return URL(link, encoded=True).raw_query_string if link else None

    def parse(self, result_type: type[T]) -> T:
        try:
            parsed: T = _adapter(result_type).validate_json(self.text)  # type: ignore[arg-type]
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
            message = f"The answer to {self.request} is not what GitHub sends: {problem}"
            # Chaining the error would log the body, which may hold a token.
            raise GitHubError(self.status, message) from None
        return parsed

    def has_graphql_errors(self) -> bool:
        return b'"errors"' in self.body and bool(self._error().errors)

    def is_outage(self) -> bool:
        """Whether this failure is GitHub's own, and likely to pass."""
        error = self._error()
        if self.status == 200:
            return error.has("INTERNAL", "SERVICE_UNAVAILABLE") or _GRAPHQL_OUTAGE in str(error)
        return self.status >= 500 and _DIFF_TOO_LARGE not in str(error)

    def rate_limit_wait(self, attempt: int) -> float | None:
        """The seconds to wait if a rate limit caused this failure, or else None."""
        if self.status not in (200, 403, 422, 429):
            return None
        if (retry_after := self.headers.get("retry-after", "")).isdecimal():
            return min(int(retry_after), MAX_WAIT_SECONDS)
        if self.status != 422 and (reset := self._quota_reset()) is not None:
            return min(max(reset - time.time(), 0) + 1, MAX_WAIT_SECONDS)
        error = self._error()
        if (
            self.status == 429
            or error.has("RATE_LIMITED", "abuse")
            or _RATE_LIMITED.search(str(error))
        ):
            # When GitHub names no time, it asks for a minute and then for longer waits.
            return min(RATE_LIMIT_SECONDS * 2.0 ** (attempt - 1), MAX_GUESSED_WAIT_SECONDS)
        return None

    def explain(self) -> str:
        reason = str(self._error())
        if self.status == 403 and (needed := self.headers.get("x-accepted-github-permissions")):
            reason += f" (it needs {needed})"
        summary = f"GitHub answered {self.status} to {self.request}"
        return f"{summary}: {reason}" if reason else summary

    def to_error(self) -> GitHubError:
        # GitHub sends 410 for a deleted issue or an expired log.
        missing = self.status in (404, 410) or self._error().has("NOT_FOUND")
        return (NotFound if missing else Refused)(self.status, self.explain())

    def _quota_reset(self) -> float | None:
        """When the hourly quota is refilled, if it is used up."""
        # gidgethub ignores the other headers unless the limit is there too.
        headers = ChainMap(self.headers, {"x-ratelimit-limit": "0"})  # type: ignore[arg-type]
        with suppress(ValueError, OverflowError):
            quota = sansio.RateLimit.from_http(headers)
            if quota is not None and quota.remaining == 0:
                return quota.reset_datetime.timestamp()
        return None

    def _error(self) -> _ErrorBody:
        try:
            return _ErrorBody.model_validate_json(self.text)
        except ValidationError:  # The body is empty, or a proxy's error page.
            return _ErrorBody()
