"""Reads Codex's TOML files into settings."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from repocrew.agents.files.header import Setting, UnreadableError
from repocrew.agents.files.layout import MAX_DEPTH, MAX_NODES

_WORD = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')"""
# tomllib takes quadratic time over the parts of one dotted key.
_DEEP_KEY = re.compile(rf"(?m)(?:^|[\[{{,])(?:[ \t]*+{_WORD}[ \t]*+\.){{{MAX_DEPTH + 1}}}")
_KEY = re.compile(rf"[ \t]*+\[*+[ \t]*+({_WORD}(?:\.{_WORD})*+)[ \t]*+[=\]]")
_TOO_DEEP = f"The file is nested more than {MAX_DEPTH} deep."


def load_toml(text: str) -> dict[str, Any]:
    """Parse TOML, and turn every scalar into a string, as in a Markdown header."""
    if deep := _DEEP_KEY.search(text):
        raise UnreadableError(text.count("\n", 0, deep.end()) + 1, _TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except RecursionError as error:
        raise UnreadableError(1, _TOO_DEEP) from error
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        number = int(line[1]) if line else text.rstrip().count("\n") + 1
        raise UnreadableError(number, f"The file is not valid TOML: {cause[:200]}.") from error
    nodes = 0

    def plain(value: Any, depth: int) -> Any:
        nonlocal nodes
        nodes += 1
        if nodes > MAX_NODES:
            raise UnreadableError(1, f"The file has over {MAX_NODES:,} nodes.")
        if depth > MAX_DEPTH:
            raise UnreadableError(1, _TOO_DEEP)
        if isinstance(value, dict):
            return {key: plain(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, list):
            return [plain(inner, depth + 1) for inner in value]
        if isinstance(value, int) and value.bit_length() > 64:
            raise UnreadableError(1, "The file is not valid TOML: an integer is too large.")
        return str(value).lower() if isinstance(value, bool) else str(value)

    return dict(plain(document, 0))


class TomlKeys:
    """Finds the line numbers of a document's keys, which tomllib does not report."""

    def __init__(self, text: str, path: str) -> None:
        self._path = path
        self._lines: dict[tuple[str, ...], int] = {}
        table: tuple[str, ...] = ()
        in_text = False
        for number, line in enumerate(text.split("\n"), 1):
            if not in_text and (found := _KEY.match(line)):
                parts = tuple(part.strip("\"'") for part in re.findall(_WORD, found[1]))
                if line.lstrip().startswith("["):
                    table, parts = parts, ()
                # No setting lies deeper than `agents.NAME.key`.
                for length in (1, 2, 3):
                    self._lines.setdefault((table + parts)[:length], number)
            in_text ^= (line.count('"""') + line.count("'''")) % 2 == 1

    def line(self, *key_path: str) -> int:
        """Return the line number of a key, or else that of its nearest enclosing table."""
        return (self._lines.get(key_path) or self.line(*key_path[:-1])) if key_path else 1

    def settings(self, table: Mapping[str, Any], *key_path: str) -> list[Setting]:
        return [
            Setting(key, value, self._path, self.line(*key_path, key))
            for key, value in table.items()
        ]
