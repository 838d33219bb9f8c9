"""Hidden markers, with which the App recognises its own posts."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

BODY_LIMIT = 65_535
CLOCK_SKEW = timedelta(minutes=10)

_NAME = re.compile(r"[^\s<>]+")
_OPENING = "<!-- repocrew:"
_CLOSING = " -->"


@dataclass(frozen=True)
class Intent:
    """The stored decision to make one write that must not happen twice."""

    marker: str
    """It is unique to this write, and holds no white space, `<` or `>`."""
    maybe_sent: bool
    """True if an earlier attempt left no result. The post is then looked for first."""
    since: datetime
    """A time before the first attempt."""

    @property
    def earliest(self) -> str:
        """The `since` for a listing. It allows for GitHub's clock being behind ours."""
        return f"{(self.since - CLOCK_SKEW).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def with_marker(body: str, marker: str) -> str:
    """Ends the body with the marker. If both do not fit, the body is cut."""
    if not _NAME.fullmatch(marker):
        raise ValueError(f"{marker!r} cannot be a marker")
    ending = f"\n\n{_OPENING}{marker}{_CLOSING}"
    return without_marker(body)[: BODY_LIMIT - len(ending)] + ending


def marker_of(body: str) -> str | None:
    """Only a marker at the very end counts, so that a quoted one is ignored."""
    return _split(body)[1]


def without_marker(body: str) -> str:
    return _split(body)[0]


def _split(body: str) -> tuple[str, str | None]:
    text, opening, rest = body.rstrip().rpartition(_OPENING)
    marker = rest.removesuffix(_CLOSING)
    if opening and rest.endswith(_CLOSING) and _NAME.fullmatch(marker):
        return text.rstrip(), marker
    return body, None
