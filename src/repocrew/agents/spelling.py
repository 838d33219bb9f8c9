"""The ways people spell one key or one list, and what a misspelt name was meant to be."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

_YES = frozenset({"true", "yes", "on"})
_NO = frozenset({"false", "no", "off"})


def fold(key: str) -> str:
    """Normalises a key, so that `maxTurns`, `max_turns` and `Max-Turns` are equal."""
    return key.replace("_", "").replace("-", "").replace(" ", "").lower()


def slug(name: str) -> str:
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return re.sub(r"[^a-z0-9]+", "-", unaccented.lower()).strip("-")


def as_flag(value: object) -> bool | None:
    """Reads `true`, `yes`, `off` and the like. Returns None for any other value."""
    if isinstance(value, bool):
        return value
    word = value.strip().lower() if isinstance(value, str) else ""
    return True if word in _YES else False if word in _NO else None


def split_list(text: str) -> list[str]:
    """Splits at commas and line ends, but not inside `Bash(a, b)` or `*.{ts,tsx}`."""
    items, start, depth = [], 0, 0
    for mark in re.finditer(r"[,\n(){}]", text):
        if mark[0] in "({":
            depth += 1
        elif mark[0] in ")}":
            depth = max(depth - 1, 0)
        elif depth == 0:
            items.append(text[start : mark.start()])
            start = mark.end()
    items.append(text[start:])
    return [item.strip() for item in items if item.strip()]


def split_if_text(value: Any) -> Any:
    """Splits a list that was written as text with commas, and leaves any other value alone."""
    return split_list(value) if isinstance(value, str) else value


def as_list(value: Any) -> list[Any]:
    """Wraps a single value in a list, since files may leave out the brackets."""
    return list(value) if isinstance(value, list | tuple) else [value]


def quoted(value: object) -> str:
    """A value as a message shows it: short, and on one line."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def suggestion(written: str, known: Iterable[str]) -> str:
    """A sentence, to append to a message, that names the nearest known spelling."""
    by_fold = {fold(name): name for name in known}
    nearest = difflib.get_close_matches(fold(written[:60]), by_fold, n=1, cutoff=0.75)
    return f" Did you mean {by_fold[nearest[0]]!r}?" if nearest else ""


def one_typo_apart(first: str, second: str) -> bool:
    """Whether one added, dropped, changed or swapped letter turns one word into the other."""
    for index, (left, right) in enumerate(zip(first, second, strict=False)):
        if left != right:
            first, second = first[index:], second[index:]
            swapped = first[1::-1] + first[2:]
            return second in (first[1:], swapped) or second[1:] in (first, first[1:])
    return abs(len(first) - len(second)) == 1
