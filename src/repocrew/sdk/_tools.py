"""Exposes the server's tools as async functions."""

from collections.abc import Iterator, Sequence
from typing import Any

from repocrew.sdk._channel import Channel


class Tool:
    """Await it with keyword arguments, or hand it to `Model.chat`."""

    def __init__(self, channel: Channel, name: str) -> None:
        self._channel = channel
        self.name = name

    async def __call__(self, /, **arguments: Any) -> str:
        """Call the tool and return the text that a model would get, or raise `ForgeError`."""
        return str(self._channel.ask("tool", name=self.name, arguments=arguments))


class Tools:
    """The session's tools. Look one up as `tools.label` or `tools["label"]`, or iterate."""

    def __init__(self, channel: Channel, names: Sequence[str]) -> None:
        self._channel = channel
        self._names = names

    def __getattr__(self, name: str) -> Tool:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Tool:
        return Tool(self._channel, name)

    def __iter__(self) -> Iterator[Tool]:
        return (self[name] for name in self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names
