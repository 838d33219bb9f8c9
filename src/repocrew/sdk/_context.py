"""The decorator that declares an agent, and the context that the agent receives."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from repocrew.sdk._channel import Channel, Json
from repocrew.sdk._model import Message, Model
from repocrew.sdk._tools import Tools


@dataclass(frozen=True)
class Pull:
    head_ref: str
    head_commit: str


@dataclass(frozen=True)
class Item:
    """The issue or pull request, as it was when the session began."""

    kind: Literal["issue", "pull_request"]
    number: int
    title: str
    author: str
    labels: list[str]
    pull: Pull | None


@dataclass(frozen=True)
class Agent:
    handle: str
    name: str
    description: str


class Forge:
    def __init__(self, channel: Channel, start: Json) -> None:
        item, pull = start["item"], start["pull"]
        self._channel = channel
        self.item: Item | None = item and Item(**item, pull=pull and Pull(**pull))
        """None in a session that was started without one."""
        self.agent = Agent(**start["agent"])
        self.tools = Tools(channel, start["tools"])

    def model(self) -> Model:
        """Return the model that the agent's `provider` and `model` keys select."""
        return Model(self._channel)


@dataclass(frozen=True)
class Context:
    messages: list[Message]
    """The item, its comments and the request, marked as data."""
    forge: Forge


_Function = TypeVar("_Function", bound=Callable[[Context], Awaitable[str | None]])


def agent(
    *,
    on: str | Sequence[str],
    trigger: Mapping[str, Any],
    budget: Mapping[str, int],
    permissions: Mapping[str, str] | None = None,
    **fields: Any,
) -> Callable[[_Function], _Function]:
    """Declares an agent. `fields` are the keys of an agent file.

    The server reads the arguments from the source, so they must be literals.
    """
    return lambda function: function
