"""How a file's bytes are shown to a model."""

import codecs

from repocrew.text.incoming import visible_code
from repocrew.workspace.errors import WorkspaceError

LINES_A_CALL = 1000
BYTES_A_CALL = 28_000


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]  # git's own rule


def shown(text: str | bytes) -> str:
    """Text in which invisible characters, and bytes that are not UTF-8, appear as escapes."""
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return visible_code(raw.decode(errors="backslashreplace"))


def numbered(path: str, content: bytes, start_line: int, end_line: int | None = None) -> str:
    if is_binary(content):
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return f"{path} is a {'UTF-16 ' if wide else ''}binary file of {len(content):,} bytes."
    if not content:
        return f"{path} is empty."
    body = content.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n")
    total = body.count(b"\n") + 1
    first = max(start_line, 1)
    if first > total:
        raise WorkspaceError(f"start_line is {start_line}, but {path} ends at line {total}.")
    count = LINES_A_CALL if end_line is None else min(end_line - first + 1, LINES_A_CALL)
    if count < 1:
        raise WorkspaceError(f"end_line is {end_line}, which is before start_line.")
    window = body.split(b"\n", first - 1 + count)[first - 1 :][:count]
    lines: list[str] = []
    room = BYTES_A_CALL
    for number, raw in enumerate(window, first):
        line = f"{number}\t" + shown(raw[:BYTES_A_CALL].removesuffix(b"\r"))
        room -= len(line.encode()) + 1
        if room < 0:
            lines = lines or [_cut(line, len(raw))]
            break
        lines.append(line)
    last = first + len(lines) - 1
    if last < total:
        lines.append(f"[Lines {first}-{last} of {total}. Continue with start_line={last + 1}.]")
    return "\n".join(lines)


def _cut(line: str, size: int) -> str:
    start = line.encode()[:BYTES_A_CALL].decode(errors="ignore")
    return f"{start} [cut: this line has {size:,} bytes]"
