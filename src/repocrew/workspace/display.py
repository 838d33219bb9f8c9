"""How a file's bytes are shown to a model."""

import codecs
import re
from dataclasses import dataclass

from repocrew.text.incoming import visible_code
from repocrew.workspace.errors import WorkspaceError

PAGE_LINES = 1000
PAGE_BYTES = 28_000

ESCAPE = re.compile(r"\\u\{[0-9A-F]{4,6}\}|\\x[89a-f][0-9a-f]")
"""Matches each escape that `escaped` can add."""
UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid \S+\r?\nsize (\d{1,20})\s*"
)


@dataclass(frozen=True)
class FilePage:
    text: str
    # The first and last line that the page shows whole, and the number of lines in the file.
    first: int = 1
    last: int = 0
    total: int = 0


def lfs_size(content: bytes) -> int | None:
    """The size of the file that a Git LFS pointer stands for. None if it is no pointer."""
    pointer = _LFS_POINTER.fullmatch(content)
    return int(pointer[1]) if pointer else None


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]  # git's own rule


def escaped(text: str | bytes) -> str:
    """Text in which invisible characters, and bytes that are not UTF-8, appear as escapes."""
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return visible_code(raw.decode(errors="backslashreplace"))


def escaped_lines(text: str | bytes) -> str:
    """Like `escaped`, and also escapes carriage returns. The text must have LF line ends."""
    return escaped(text).replace("\r", "\\u{000D}")


def numbered(path: str, content: bytes, start_line: int, end_line: int | None = None) -> FilePage:
    if is_binary(content):
        kind = "UTF-16 binary" if content.startswith(UTF_16_MARKS) else "binary"
        return FilePage(f"{path} is a {kind} file of {len(content):,} bytes.")
    if (size := lfs_size(content)) is not None:
        return FilePage(
            f"{path} is a Git LFS pointer. The file's {size:,} bytes are not available."
        )
    if not content:
        return FilePage(f"{path} is empty.")
    return _text_page(path, content, start_line, end_line)


def _text_page(path: str, content: bytes, start_line: int, end_line: int | None) -> FilePage:
    body = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").removesuffix(b"\n")
    total = body.count(b"\n") + 1
    first = max(start_line, 1)
    if first > total:
        raise WorkspaceError(f"start_line is {start_line}, but {path} ends at line {total}.")
    count = PAGE_LINES if end_line is None else min(end_line - first + 1, PAGE_LINES)
    if count < 1:
        raise WorkspaceError(f"end_line is {end_line}, which is before start_line.")
    window = body.split(b"\n", first - 1 + count)[first - 1 :][:count]
    lines: list[str] = []
    room = PAGE_BYTES
    for number, raw in enumerate(window, first):
        line = f"{number}\t" + escaped_lines(raw[:PAGE_BYTES])
        room -= len(line.encode()) + 1
        if room < 0:
            break
        lines.append(line)
    last_whole = first + len(lines) - 1
    lines = lines or [_cut(line, len(raw))]
    last = first + len(lines) - 1
    if last < total:
        lines.append(f"[Lines {first}-{last} of {total}. Continue with start_line={last + 1}.]")
    return FilePage("\n".join(lines), first, last_whole, total)


def _cut(line: str, size: int) -> str:
    start = line.encode()[:PAGE_BYTES].decode(errors="ignore")
    return f"{start} [cut: this line has {size:,} bytes]"
