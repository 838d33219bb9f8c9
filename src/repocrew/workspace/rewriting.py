"""Applies a model's LF text to a file's bytes, so that only what it changed differs."""

import operator
import re
from difflib import SequenceMatcher, get_close_matches
from itertools import islice, takewhile

from repocrew.workspace.display import ESCAPE, UTF_16_MARKS, escaped_lines, is_binary
from repocrew.workspace.errors import WorkspaceError

BOM = "\ufeff"
_TO_CONVERT = (
    "Nothing was changed. If its encoding is meant to change, delete it and write it anew."
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# Aligning lines is quadratic, so in longer texts the commonest lines are left out of it.
_FULLY_ALIGNED_LINES = 2000
# Decoding with `surrogateescape` gives one of these for each byte that is not UTF-8.
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")


def rewrite(path: str, original: bytes | None, content: str) -> bytes:
    """New content for a file, in the style of the old: its line endings and byte-order mark."""
    _check_whole_characters(content)
    if original and original.startswith(UTF_16_MARKS):
        raise WorkspaceError(f"{path} is UTF-16, and you write UTF-8. {_TO_CONVERT}")
    if original is None or is_binary(original):
        return _encode(content)
    text = original.decode(errors="surrogateescape")
    _check_encoding(path, text, set(content))
    mark = BOM if text.startswith(BOM) else ""
    text = text.removeprefix(mark)
    content = content.removeprefix(mark)
    if "\r\n" not in content:
        content = _with_endings_of(_LINE.findall(text), content, _usual_ending(text))
    return _encode(mark + content)


def replace_once(path: str, original: bytes, old: str, new: str) -> tuple[bytes, int]:
    """The file with its one occurrence of `old` replaced, and the line where that begins."""
    if is_binary(original):
        raise WorkspaceError(f"{path} is a binary file, and cannot be edited as text.")
    if not old:
        raise WorkspaceError("`old` is empty. Quote the text to replace, or write the whole file.")
    _check_whole_characters(old + new)
    text = original.decode(errors="surrogateescape")
    mark = BOM if text.startswith(BOM) else ""
    text = text.removeprefix(mark)
    plain, old, new = (part.replace("\r\n", "\n") for part in (text, old, new))
    if old == new:
        raise WorkspaceError("`old` and `new` are the same, so nothing would change.")
    if ESCAPE.search(old) and old in (view := escaped_lines(plain)):
        # The model cannot tell an escape from the same text written out, so both count as matches.
        _only_match(path, view, old)
    if old not in plain:
        old, new = _unescaped(plain, old, new)
    start = _only_match(path, plain, old)
    _check_encoding(path, text, set(new) - set(old))
    end = start + len(old)

    lines = _LINE.findall(text)
    first, last = plain.count("\n", 0, start), plain.count("\n", 0, end)
    before = plain[plain.rfind("\n", 0, start) + 1 : start]
    after = "".join(plain[end:].partition("\n")[:2])
    block = _with_endings_of(lines[first : last + 1], before + new + after, _usual_ending(text))
    return _encode("".join([mark, *lines[:first], block, *lines[last + 1 :]])), first + 1


def _only_match(path: str, text: str, old: str) -> int:
    starts = [text.find(old)]
    if starts[0] < 0:
        raise WorkspaceError(f"`old` is not in {path}. {_hint(text, old)}")
    while len(starts) <= 10 and (following := text.find(old, starts[-1] + 1)) >= 0:
        starts.append(following)
    if len(starts) > 1:
        count = len(starts) if len(starts) <= 10 else "over 10"
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:10])
        raise WorkspaceError(
            f"`old` matches {count} times in {path}, at lines {lines}. "
            "Include more of the surrounding text, so that it matches once."
        )
    return starts[0]


def _hint(text: str, old: str) -> str:
    if re.match(r"\d+\t", old):
        return "Leave out the line numbers: they are not part of the file."
    lines = text.split("\n")
    stripped = [line.strip()[:200] for line in lines]
    wanted = old.strip().split("\n")
    first_line = wanted[0].strip()[:200]
    if first_line in stripped:
        nearest = [first_line]
    else:
        nearest = get_close_matches(first_line, stripped[:5000], 1)
    if not nearest:
        return "Read the file again, and copy the text exactly."
    start = stripped.index(nearest[0])
    excerpt = islice(enumerate(lines, 1), start, start + min(len(wanted), 20))
    quoted = "\n".join(f"{number}\t{escaped_lines(line[:300])}" for number, line in excerpt)
    return f"It must match exactly, white space too. The nearest text is:\n{quoted}"


def _unescaped(text: str, old: str, new: str) -> tuple[str, str]:
    """Turns escapes that the model copied from its view of the file back into what they show."""
    for character in set(text):
        if (escape := escaped_lines(character)) != character and escape in old:
            old, new = old.replace(escape, character), new.replace(escape, character)
    return old, new


def _usual_ending(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _with_endings_of(old_lines: list[str], content: str, usual: str) -> str:
    """Gives each line the ending of the old line that it replaces or follows."""
    endings = [_ending(line) or usual for line in old_lines] or [usual]
    new_lines = _LINE.findall(content)
    if len(set(endings)) == 1:
        return content.replace("\n", endings[0])
    plain = [line.replace("\r\n", "\n") for line in old_lines]
    # The unchanged start and end are set aside, as the matcher may mispair repeated lines.
    head = _common_length(plain, new_lines)
    tail = _common_length(plain[head:][::-1], new_lines[head:][::-1])
    plain, new_lines = plain[head : len(plain) - tail], new_lines[head : len(new_lines) - tail]
    matcher = SequenceMatcher(None, plain, new_lines, autojunk=len(plain) > _FULLY_ALIGNED_LINES)
    changed = (
        line.replace("\n", endings[max(head + min(old_start + offset, old_end - 1), 0)])
        for _, old_start, old_end, start, end in matcher.get_opcodes()
        for offset, line in enumerate(new_lines[start:end])
    )
    return "".join([*old_lines[:head], *changed, *old_lines[len(old_lines) - tail :]])


def _common_length(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, first, second)))


def _ending(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""


def _check_encoding(path: str, text: str, added: set[str]) -> None:
    """A file's encoding is never guessed, so only ASCII can be added to one that is not UTF-8."""
    if not "".join(added).isascii() and _STRAY_BYTE.search(text):
        raise WorkspaceError(
            f"{path} is not UTF-8, so only ASCII can be added to it, with edit_file. {_TO_CONVERT}"
        )


def _check_whole_characters(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        broken = error.object[error.start]
        raise WorkspaceError(f"The text holds {broken!a}, which is half a character.") from None


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
