"""A request as bytes. Each turn repeats the ones before it, so their bytes are kept."""

import json
from functools import cached_property
from typing import Any


class Repeated(dict[str, Any]):
    """A message or tool that goes into many requests, and must never be changed."""

    @cached_property
    def encoded(self) -> bytes:
        return _dumps(self)

    @cached_property
    def size(self) -> int:
        return size_of(dict(self))


def encode(request: dict[str, Any]) -> bytes:
    return b"{%b}" % b",".join(_dumps(name) + b":" + _field(request[name]) for name in request)


def size_of(value: object) -> int:
    """About the length in bytes as JSON, less its escapes, which a model does not read."""
    match value:
        case str():
            return bytes_in(value) + 2
        case Repeated():
            return value.size
        case dict():
            return sum(len(key) + size_of(item) for key, item in value.items())
        case list() | tuple():
            return sum(map(size_of, value))
    return 4


def bytes_in(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _field(value: object) -> bytes:
    if not isinstance(value, list):
        return _dumps(value)
    items = [each.encoded if isinstance(each, Repeated) else _dumps(each) for each in value]
    return b"[%b]" % b",".join(items)


def _dumps(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
