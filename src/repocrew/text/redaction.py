"""Keeps secrets out of posts, transcripts and logs."""

import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar, cast
from urllib.parse import quote

REDACTED = "[redacted]"
# Shorter values, such as the placeholder keys of local models, also occur in ordinary text.
_MIN_LENGTH = 8

_KEY_HEADER = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_GITHUB_TOKEN = (
    r"gh[pousr]_(?:[A-Za-z0-9]{20}|[A-Za-z0-9.]{1,24}_eyJ|\d++_\w{8})[\w-]*+(?:\.[\w-]{8,}+)*+"
)
# Each starts with a literal, which keeps the search of a long transcript quick.
_PATTERNS = tuple(
    re.compile(pattern, re.ASCII | re.DOTALL)
    for pattern in (
        # Code that only names the header and footer holds no run of base64 between them.
        _KEY_HEADER + r"(?=(?:(?!-----).){0,200}?[A-Za-z0-9+/]{20})(?:(?!-----).)*+"
        r"-{5,6}END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
        _KEY_HEADER + r"(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{20,}+)++",
        _GITHUB_TOKEN,
        r"github_pat_\w{20,}+",
        r"sk-(?<![\w-]sk-)(?=[\w-]*?[0-9A-Z])[\w-]{20,}+",
    )
)

Value = TypeVar("Value")


class Redactor:
    """Replaces the secrets it was given, and anything shaped like a token or a private key."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values: list[str] = []
        for value in values:
            self.add(value)

    def add(self, value: str) -> None:
        value = value.strip()
        spellings = {value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace")}
        if "-----BEGIN " in value:
            spellings |= {line.strip() for line in value.splitlines() if "-----" not in line}
        # Tokens are renewed all day; those that a pattern finds need no remembering.
        if len(value) >= _MIN_LENGTH and not re.fullmatch(_GITHUB_TOKEN, value):
            known = {*self._values, *(s for s in spellings if len(s) >= _MIN_LENGTH)}
            self._values = sorted(known, key=lambda secret: (-len(secret), secret))

    def __call__(self, value: Value) -> Value:
        """Redacts a string, or every string in a JSON value."""
        return cast(Value, self._redacted(value))

    def _redacted(self, value: Any) -> Any:
        match value:
            case str():
                for secret in self._values:
                    value = value.replace(secret, REDACTED)
                for pattern in _PATTERNS:
                    value = pattern.sub(REDACTED, value)
                return value
            case dict():
                return {self._redacted(key): self._redacted(item) for key, item in value.items()}
            case list() | tuple():
                return [self._redacted(item) for item in value]
        return value
