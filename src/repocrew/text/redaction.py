"""Keeps secrets out of posts, transcripts and logs."""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_origin
from urllib.parse import quote

from pydantic import BaseModel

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

    def __init__(self, values: Iterable[str] = (), outer: "Redactor | None" = None) -> None:
        self._values: list[str] = []
        self._outer = outer
        self._inner: dict[str, Redactor] = {}
        for value in values:
            self.add(value)

    def within(self, place: str) -> "Redactor":
        """One that knows all that this does, and keeps what it is given to that place."""
        return self._inner.setdefault(place, Redactor(outer=self))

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
        """Redacts a string, or every string in a JSON value or a model."""
        return cast(Value, self._redacted(value))

    def _redacted(self, value: Any) -> Any:
        match value:
            case str():
                return self._text(value) if len(value) >= _MIN_LENGTH else value
            case dict():
                return {self._redacted(key): self._redacted(item) for key, item in value.items()}
            case list():
                return list(map(self._redacted, value))
            case tuple():
                return tuple(map(self._redacted, value))
            case BaseModel():
                given = ((name, getattr(value, name)) for name in _free_fields(type(value)))
                return value.model_copy(update={n: self._redacted(v) for n, v in given if v})
        return value

    def _text(self, text: str) -> str:
        # The outer first: replacing a part of one of its secrets would let the rest through.
        if self._outer:
            text = self._outer._text(text)
        for secret in self._values:
            text = text.replace(secret, REDACTED)
        for pattern in () if self._outer else _PATTERNS:
            text = pattern.sub(REDACTED, text)
        return text


@cache
def _free_fields(model: type[BaseModel]) -> list[str]:
    """Its names and fixed words stay, so that it can be read back whatever a secret is."""
    fields = model.model_fields
    return [name for name in fields if get_origin(fields[name].annotation) is not Literal]
