"""Finding the header of a Markdown file, however it was saved or pasted."""

import re
from itertools import islice
from typing import NamedTuple

from repocrew.agents.files.header import Findings, UnreadableError
from repocrew.agents.files.keys import known_key

KEY_LINE = re.compile(r"""[ \t]*+["']?([A-Za-z_][\w-]*+)["']?[ \t]*+:""")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \w-]*")
# A fence, or what `---` becomes in a word processor.
_RULE_LIKE = re.compile(r"[-\u2013\u2014+=`~ ]++\w*")


class Parts(NamedTuple):
    body: str
    header: str | None = None
    # The line on which the header's text starts.
    first_line: int = 1


def split(text: str, findings: Findings) -> Parts:
    lines = text.split("\n")
    start, openers = _skip_preamble(lines)
    if start == len(lines):
        return Parts("\n".join(lines).strip())
    if not openers:
        _refuse_unopened(lines, start)
    elif parts := _opened(lines, start, openers[-1]):
        return parts
    _warn_of_stray_header(lines, start, findings)
    return Parts("\n".join(lines).strip())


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
    """The first line that is not blank, `#`, a comment or `---`; and the `---` lines before it."""
    openers, in_comment = [], False
    for index, line in enumerate(line.strip() for line in lines):
        if in_comment or line.startswith("<!--"):
            in_comment = "-->" not in line
        elif line == "---":
            openers.append(index)
        elif line and not line.startswith("#"):
            return index, openers
    return len(lines), openers


def _opened(lines: list[str], start: int, opener: int) -> Parts | None:
    """The header after a `---`, unless that is only a rule above prose."""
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
    return Parts(body, "\n".join([*lines[opener + 1 : end], ""]), opener + 2)


def _refuse_unopened(lines: list[str], start: int) -> None:
    """Keys without their opening `---` would silently lose their restrictions."""
    rest = [line.strip() for line in lines[start:] if line.strip()]
    disguised = [line for line in islice(rest, 2) if _RULE_LIKE.fullmatch(line)]
    skipped = len(disguised) if _RULE_LIKE.fullmatch(rest[0]) else 0
    keys = [line.removeprefix("---") for line in rest[skipped:]]
    if not keys or not KEY_LINE.match(keys[0]):
        return
    block = keys[: keys.index("")] if "" in keys else keys[:1] if skipped else []
    if any(map(_is_known_key, block)):
        raise UnreadableError(start + 1, "The header has no opening line. Start it with `---`.")


def _warn_of_stray_header(lines: list[str], start: int, findings: Findings) -> None:
    fenced = False
    for index in range(start, len(lines)):
        fenced ^= lines[index].lstrip().startswith(("```", "~~~"))
        begins_block = index == start or lines[index - 1].strip() == "---"
        if begins_block and not fenced and _is_known_key(lines[index]):
            message = "This is read as text. A header goes at the top, between two `---` lines."
            findings.warn(index + 1, message)
            return
