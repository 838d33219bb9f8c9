r"""Mends a text whose line breaks a model escaped twice, so that each arrived as `\n`."""

import re

_PIECE = re.compile(
    # In these a backslash means something else: inline code, a quoted string, a Windows path.
    r"(?<!`)(`{1,2})[^`]++\1(?!`)"
    r"""|"[^"]{0,200}+"|(?<!\w)'[^']{0,200}+'(?!\w)"""
    r"|(?<![\w\\])(?:[A-Za-z]:|\.{1,2}|\\)(?:\\(?!n\b)[\w.$-]++)++"
    r"|(?<![\w\\])\w++(?:\\[a-z]\w++)++\.\w{1,4}\b"
    r"|\\\\"
    r"|(?P<break>(?:\\r)?\\n)"
)
# A single break counts if a sentence ends before it, or a sentence or a block starts after it.
_BETWEEN_LINES = re.compile(r"(?<=\w[.!?:]\\n)\w|[A-Z*#>-]|\d+\. |[^\x00-\x7f]")


def with_line_breaks(text: str) -> str:
    r"""Leaves alone a text that has a real line break, or that only talks about `\n`."""
    if "\\n" not in text or "\n" in text.strip():
        return text
    # A real break follows the last character of a line. After a space, the text is about `\n`.
    breaks = (piece for piece in _PIECE.finditer(text) if piece["break"])
    likely = [
        piece
        for piece in breaks
        if text[piece.start() - 1 : piece.start()] not in ("", " ", "(", "/")
    ]
    if len(likely) < 2 and not any(_BETWEEN_LINES.match(text, piece.end()) for piece in likely):
        return text
    return _PIECE.sub(lambda piece: "\n" if piece["break"] else piece[0], text)
