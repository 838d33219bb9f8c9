"""Reads YAML with scalars as strings, with line numbers, and within limits on size.

Values are built straight from the parser's events, so a bomb is refused before it is expanded.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from repocrew.agents.files.header import Setting, UnreadableError
from repocrew.agents.files.layout import MAX_DEPTH, MAX_FILE_BYTES, MAX_NODES

_TOO_DEEP = f"The header is nested more than {MAX_DEPTH} deep."
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class InvalidYamlError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _Anchored(NamedTuple):
    value: Any
    nodes: int
    characters: int
    depth: int


class YamlReader:
    """Reads one header, whole or piece by piece. The pieces share anchors and limits."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = self._characters = self._deepest = self._first_line = 0
        self._events: Iterator[Any] = iter(())
        self._positions: list[tuple[str, int]] = []
        self._repeats: list[tuple[str, int]] = []

    def settings(self, text: str, first_line: int) -> list[Setting]:
        self._first_line = first_line
        self._events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        try:
            return list(self._top_level())
        except yaml.MarkedYAMLError as error:
            lines = text.rstrip().split("\n")
            # The parser can notice an open bracket or quote only at the end of the text.
            at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
            # libyaml's scanner runs ahead of the events, and has a depth limit of its own.
            if "nesting depth" in str(error.problem):
                raise UnreadableError(first_line + at, _TOO_DEEP) from error
            cause = "indent with spaces" if lines[at].startswith("\t") else str(error.problem)
            if error.context == "while scanning an alias":
                cause = "quote a value that starts with `*`"
            raise InvalidYamlError(first_line + at, cause) from error
        except yaml.YAMLError as error:
            raise InvalidYamlError(first_line, "it holds a control character") from error

    def _top_level(self) -> Iterator[Setting]:
        _stream, _document, root = (next(self._events, None) for _ in range(3))
        if not isinstance(root, yaml.MappingStartEvent):
            raise InvalidYamlError(self._first_line, "expected `key: value`")
        for event in self._until(yaml.MappingEndEvent):
            key, line = self._key(event, 1), self._line(event)
            self._positions, self._repeats = [], []
            value = self._entry_value(1)
            positions, repeats = tuple(self._positions), tuple(self._repeats)
            entries = self._merged(value, line) if key == "<<" else {key: value}
            for name, inner in entries.items():
                yield Setting(name, inner, self._path, line, positions, repeats)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                raise InvalidYamlError(self._line(event), "a second document starts here")

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if not isinstance(key, str):
            raise InvalidYamlError(self._line(event), "a key must be text")
        return key

    def _entry_value(self, depth: int) -> Any:
        event = next(self._events)
        value = self._value(event, depth)
        plain = isinstance(event, yaml.ScalarEvent) and not event.style
        return None if plain and value in _NULLS else value

    def _value(self, event: Any, depth: int) -> Any:
        line = self._line(event)
        if isinstance(event, yaml.AliasEvent):
            if (anchored := self._anchors.get(event.anchor or "")) is None:
                raise InvalidYamlError(line, "an alias has no anchor")
            self._count(line, anchored.nodes, anchored.characters, depth + anchored.depth)
            return anchored.value
        if event.tag and event.tag.startswith("!"):
            raise InvalidYamlError(line, "quote a value that starts with `!`")
        nodes, characters, deepest = self._nodes, self._characters, self._deepest
        self._deepest = depth
        value = self._fresh_value(event, line, depth)
        if event.anchor:
            size = self._nodes - nodes, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = _Anchored(value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _fresh_value(self, event: Any, line: int, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._count(line, 1, len(event.value), depth)
            self._positions.append((event.value, line))
            return event.value
        self._count(line, 1, 0, depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        entries: dict[str, Any] = {}
        for inner in self._until(yaml.MappingEndEvent):
            key = self._key(inner, depth + 1)
            if key in entries:
                self._repeats.append((key, self._line(inner)))
            entries[key] = self._entry_value(depth + 1)
        return self._merged(entries.pop("<<", []), line) | entries

    def _merged(self, value: Any, line: int) -> dict[str, Any]:
        maps = value if isinstance(value, list) else [value]
        if not all(isinstance(entries, dict) for entries in maps):
            raise InvalidYamlError(line, "`<<` merges maps only")
        return {key: inner for entries in reversed(maps) for key, inner in entries.items()}

    def _count(self, line: int, nodes: int, characters: int, depth: int) -> None:
        self._nodes += nodes
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise UnreadableError(line, _TOO_DEEP)
        if self._nodes > MAX_NODES:
            raise UnreadableError(line, f"The header has over {MAX_NODES:,} nodes after aliases.")
        if self._characters > MAX_FILE_BYTES:
            raise UnreadableError(line, "The header has over 256 KiB of text after aliases.")
