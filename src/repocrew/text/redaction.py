"""Keeps secrets out of posts, transcripts and logs."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, Literal, TypeVar, cast, get_origin
from urllib.parse import quote

from cachetools import TTLCache
from pydantic import BaseModel

REDACTED = "[redacted]"
# Shorter values, such as the placeholder keys of local models, also occur in ordinary text.
_MIN_LENGTH = 8
_MAX_INSTALLATION_TOKENS = 20_000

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
        # A key names its issuer or is a long random run; a CSS class such as `sk-cube-2` is words.
        r"sk-(?<![\w-]sk-)(?=(?:proj|ant|or|svcacct|admin)-|[\w-]*?[A-Za-z0-9]{20}"
        r"|(?:[a-z0-9_-]*+[A-Z]){2})(?=[\w-]*?[0-9A-Z])[\w-]{20,}+",
    )
)

Value = TypeVar("Value")


class Verbatim:
    """Marks a model's field, as `Annotated[T, Verbatim]`, that must be stored byte for byte."""


class Redactor:
    """Replaces the secrets it was given, and anything shaped like a token or a private key."""

    def __init__(self, values: Iterable[str] = (), outer: "Redactor | None" = None) -> None:
        # Each spelling of each secret, longest first, with the name that messages give it.
        self._secrets: dict[str, str] = {}
        # There are too many of these to search for one by one, and they expire after an hour.
        self._installation_tokens: TTLCache[str, bool] = TTLCache(_MAX_INSTALLATION_TOKENS, 3600)
        self._token_lengths: set[int] = set()
        self._outer = outer
        self._inner: dict[str, Redactor] = {}
        for value in values:
            self.add(value)

    def within(self, scope: str) -> "Redactor":
        """A redactor that knows this one's secrets, and keeps its own to that scope."""
        if scope not in self._inner:
            self._inner[scope] = Redactor(outer=self)
        return self._inner[scope]

    def add(self, value: str, name: str = "a secret") -> None:
        value = value.strip()
        spellings = {value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace")}
        if "-----BEGIN " in value:
            spellings |= {line.strip() for line in value.splitlines() if "-----" not in line}
        if len(value) >= _MIN_LENGTH:
            known = {each: name for each in spellings if len(each) >= _MIN_LENGTH} | self._secrets
            self._secrets = dict(sorted(known.items(), key=lambda item: (-len(item[0]), item[0])))

    def add_installation_token(self, token: str) -> None:
        self._installation_tokens[token] = True
        # The set is replaced and not changed, since another thread may be reading it.
        self._token_lengths = self._token_lengths | {len(token)}

    def __call__(self, value: Value) -> Value:
        """Redacts a string, or every string in a JSON value or a model."""
        return cast(Value, _map_strings(self._without_any_token, value))

    def secrets_only(self, value: Value) -> Value:
        """Redacts our own secrets, and keeps what merely looks like one, such as a fixture."""
        return cast(Value, _map_strings(self._without_secrets, value))

    def secret_in(self, value: object) -> str | None:
        """Returns the name of a known secret that the value holds, or None."""
        names: list[str] = []

        def look(text: str) -> str:
            names.extend(name for _, name in self._secrets_in(text))
            return text

        _map_strings(look, value)
        return next(iter(names), None)

    def _secrets_in(self, text: str) -> Iterator[tuple[str, str]]:
        # Outer secrets come first. If an inner one is part of one, the rest would otherwise leak.
        if self._outer:
            yield from self._outer._secrets_in(text)
        else:
            for prefix in re.finditer("ghs_", text):
                for length in self._token_lengths:
                    token = text[prefix.start() : prefix.start() + length]
                    if token in self._installation_tokens:
                        yield token, "the App's GitHub token"
        yield from ((secret, name) for secret, name in self._secrets.items() if secret in text)

    def _without_secrets(self, text: str) -> str:
        for secret, _ in self._secrets_in(text):
            text = text.replace(secret, REDACTED)
        return text

    def _without_any_token(self, text: str) -> str:
        text = self._without_secrets(text)
        for pattern in _PATTERNS:
            text = pattern.sub(REDACTED, text)
        return text


def _map_strings(change: Callable[[str], str], value: Any) -> Any:
    inner = partial(_map_strings, change)
    match value:
        case str():
            return change(value) if len(value) >= _MIN_LENGTH else value
        case dict():
            return {inner(key): inner(item) for key, item in value.items()}
        case list():
            return list(map(inner, value))
        case tuple():
            return tuple(map(inner, value))
        case BaseModel():
            given = ((name, getattr(value, name)) for name in _redactable_fields(type(value)))
            return value.model_copy(update={name: inner(item) for name, item in given if item})
    return value


@cache
def _redactable_fields(model: type[BaseModel]) -> list[str]:
    """`Literal` fields are skipped too, since a redacted one would no longer validate."""
    return [
        name
        for name, field in model.model_fields.items()
        if get_origin(field.annotation) is not Literal and Verbatim not in field.metadata
    ]
