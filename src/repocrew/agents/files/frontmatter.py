"""Finds the header of a Markdown file, however the file was saved or pasted."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from repocrew.agents.files.header import ProblemCollector, UnreadableError
from repocrew.agents.files.keys import known_key, restricts

KEY_LINE = re.compile(r"""[ \t]*+["']?([A-Za-z_][\w-]*+)["']?[ \t]*+:""")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \w-]*")
# This matches a code fence, or what a word processor turns `---` into.
_RULE_LIKE = re.compile(r"[-\u2013\u2014+=`~ ]++\w*")
# This matches a header's closing line: `---`, TOML's `+++`, or an editor's rewrite of `---`.
_CLOSING_LINE = re.compile(r"\n(\\?---|\+\+\+|\*\*\*)[ \t]*+(?=\n|$)")
_SETTING = re.compile(r"([a-z][\w-]*+) ?[:=]")
# Joining or pasting files can leave these characters at the start of a line.
_INVISIBLE = "\ufeff\u200b\u2060"
_STRAY = "This is read as text. A header goes at the top, between two `---` lines."


class MarkdownParts(NamedTuple):
    body: str
    header: str | None = None
    # The line on which the header's text starts.
    first_line: int = 1


def split(text: str, problems: ProblemCollector) -> MarkdownParts:
    lines = text.split("\n")
    if not text.isascii():
        lines = ["---" if line.strip(_INVISIBLE) == "---" else line for line in lines]
    start, openers = _skip_preamble(lines)
    if start == len(lines):
        return MarkdownParts("\n".join(lines).strip())
    if not openers:
        _require_opening_line(lines, start)
    elif parts := _split_header(lines, start, openers[-1]):
        if _CLOSING_LINE.search(parts.body):
            body_start = parts.first_line + str(parts.header).count("\n")
            if line := _stray_restriction(lines, body_start):
                problems.warn(line, _STRAY)
        return parts
    if line := _stray_header(lines, start) or _stray_restriction(lines, start):
        problems.warn(line, _STRAY)
    return MarkdownParts("\n".join(lines).strip())


def _is_known_key(line: str) -> bool:
    found = KEY_LINE.match(line)
    return bool(found and known_key(found[1]))


def unfenced(text: str) -> str:
    """Blank out a code fence around the whole file, so that lines keep their numbers."""
    first, _, rest = text.strip().partition("\n")
    inside, _, last = rest.rpartition("\n")
    if (opening := _FENCE.fullmatch(first.strip())) and last.strip() == opening[1]:
        return "\n" * (text.count("\n", 0, text.index(first)) + 1) + inside + "\n"
    return text


def _skip_preamble(lines: list[str]) -> tuple[int, list[int]]:
    """Return the index of the first line with content, and of each `---` line before it."""
    openers, in_comment = [], False
    for index, line in enumerate(line.strip() for line in lines):
        if in_comment or line.startswith("<!--"):
            in_comment = "-->" not in line
        elif line == "---":
            openers.append(index)
        elif line and not line.startswith("#"):
            return index, openers
    return len(lines), openers


def _split_header(lines: list[str], start: int, opener: int) -> MarkdownParts | None:
    """Split off the header after a `---` line, or return None if only prose follows."""
    rules = ("---", lines[opener].rstrip())
    end = next((at for at in range(start, len(lines)) if lines[at].rstrip() in rules), None)
    at_top = not any(line.strip() for line in lines[:opener])
    first = lines[start]
    starts_with_key = _is_known_key(first) or (
        at_top and bool(KEY_LINE.match(first) or first.startswith("{"))
    )
    if end is None:
        if starts_with_key:
            raise UnreadableError(opener + 1, "The header is never closed. End it with `---`.")
        return None
    could_be_keys = at_top or KEY_LINE.match(first)
    if not starts_with_key and not (could_be_keys and any(map(_is_known_key, lines[start:end]))):
        return None
    body = "\n".join(lines[end + 1 :]).strip()
    return MarkdownParts(body, "\n".join([*lines[opener + 1 : end], ""]), opener + 2)


def _require_opening_line(lines: list[str], start: int) -> None:
    """Refuse a header with no opening `---`, whose restrictions would be silently lost."""
    rest = [line.strip() for line in lines[start:] if line.strip()]
    disguised = [line for line in islice(rest, 2) if _RULE_LIKE.fullmatch(line)]
    skipped = len(disguised) if _RULE_LIKE.fullmatch(rest[0]) else 0
    keys = [line.removeprefix("---") for line in rest[skipped:]]
    if not keys or not KEY_LINE.match(keys[0]):
        return
    block = keys[: keys.index("")] if "" in keys else keys[:1] if skipped else []
    known = [found[1] for found in map(KEY_LINE.match, block) if found and known_key(found[1])]
    # Capitalised keys such as `Name:` may be a document's heading, so they pass.
    if any(key[0].islower() or restricts(key) for key in known):
        raise UnreadableError(start + 1, "The header has no opening line. Start it with `---`.")


def _outside_fences(lines: list[str], start: int) -> Iterator[tuple[int, str]]:
    fenced = False
    for index in range(start, len(lines)):
        fenced ^= lines[index].lstrip().startswith(("```", "~~~"))
        if not fenced:
            yield index, lines[index]


def _stray_header(lines: list[str], start: int) -> int | None:
    """Return the line number of a known key at the start of the text or after a `---`."""
    for index, line in _outside_fences(lines, start):
        if (index == start or lines[index - 1].strip() == "---") and _is_known_key(line):
            return index + 1
    return None


def _stray_restriction(lines: list[str], start: int) -> int | None:
    """Return the line number of a restricting key in a paragraph that ends like a header."""
    first = None
    for index, line in _outside_fences(lines, start):
        if first and _CLOSING_LINE.match(f"\n{line}"):
            return first
        if not line.strip():
            first = None
        elif not first and (found := _SETTING.match(line)) and restricts(found[1]):
            first = index + 1
    return None
