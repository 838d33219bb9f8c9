"""A header's raw settings, and the problems found while reading them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from repocrew.agents.files.results import Problem
from repocrew.agents.spelling import fold

# A file reports at most this many errors or warnings, since more would not help.
MAX_PROBLEMS = 20


class UnreadableError(Exception):
    """The header is so broken that none of it can be used."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Setting:
    """One top-level key of a header, with its value."""

    key: str
    value: Any
    path: str
    line: int
    # These are the keys and strings inside the value, in order, with their line numbers.
    positions: tuple[tuple[str, int], ...] = ()
    # These keys occur twice in one map inside the value.
    repeats: tuple[tuple[str, int], ...] = ()

    def line_of(self, key_path: Iterable[object]) -> int:
        """Return the line number of a nested key, by finding each part of its path in turn."""
        words = [fold(text[:200]) for text, _ in self.positions]
        line, position = self.line, 0
        for word in key_path:
            if isinstance(word, str) and (wanted := fold(word[:200])) in words[position:]:
                position = words.index(wanted, position) + 1
                line = self.positions[position - 1][1]
        return line


@dataclass
class ProblemCollector:
    """Collects one file's errors and warnings."""

    path: str
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def add(self, where: Setting | int, message: str, *key_path: object, error: bool) -> None:
        """`where` is a line number, or a setting in which `key_path` leads to a nested key."""
        listed = self.errors if error else self.warnings
        if len(listed) >= MAX_PROBLEMS:
            return
        if isinstance(where, int):
            listed.append(Problem(self.path, where, message))
        else:
            listed.append(Problem(where.path, where.line_of(key_path), message))

    def error(self, where: Setting | int, message: str, *key_path: object) -> None:
        self.add(where, message, *key_path, error=True)

    def warn(self, where: Setting | int, message: str, *key_path: object) -> None:
        self.add(where, message, *key_path, error=False)


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(line, "The file is not UTF-8. Save it as UTF-8.") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UnreadableError(line, "The file holds a NUL byte. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
