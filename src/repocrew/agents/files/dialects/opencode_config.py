"""Reads the rules in a project's `opencode.json`, which hold for the agents in `.opencode/`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from repocrew.agents.files.header import Setting, UnreadableError, decode

_RULE_KEYS = ("tools", "permission", "permissions")
# Strings are matched too, so that a `//` or a comma inside one is kept.
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])", re.DOTALL)


@dataclass(frozen=True)
class OpencodeConfig:
    path: str
    document: dict[str, Any]

    @classmethod
    def parse(cls, path: str, data: bytes) -> Self:
        """opencode allows comments and trailing commas. Raises `UnreadableError`."""
        text = decode(data)
        for extra in (_COMMENT, _TRAILING_COMMA):
            text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        try:
            document = json.loads(text.rstrip() or "{}")
        except (ValueError, RecursionError) as error:
            raise UnreadableError(getattr(error, "lineno", 1), "It is not valid JSON.") from error
        if not isinstance(document, dict):
            raise UnreadableError(1, "It must hold a JSON object.")
        return cls(path, document)

    def rules_for(self, agent_path: str) -> Iterator[Setting]:
        """The project's rules, then those in the agent's own entry."""
        name = agent_path.split("/", 2)[-1].removesuffix(".md")
        lists = (self.document.get(key) for key in ("agent", "agents"))
        for table in (self.document, *(each.get(name) for each in lists if isinstance(each, dict))):
            for key in _RULE_KEYS:
                if isinstance(table, dict) and table.get(key) is not None:
                    yield Setting(key, table[key], self.path, 1)
