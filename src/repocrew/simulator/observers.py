"""Lets code watch requests and deliveries, for example to check them against GitHub's schemas."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Exchange:
    """A REST request and its answer. `operation` and `template` are as in GitHub's OpenAPI."""

    operation: str
    method: str
    template: str
    query: dict[str, str]
    request: bytes
    by_app: bool
    status: int
    content_type: str
    response: bytes


class Observer(Protocol):
    def exchanged(self, exchange: Exchange) -> None: ...

    def delivered(self, event: str, payload: bytes) -> None: ...
