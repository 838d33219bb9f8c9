"""Text that cannot drive a terminal, or hide anything on it."""

import unicodedata


def printable(line: str) -> str:
    """One line, with each control or invisible character shown as an escape."""
    return line if line.isprintable() else "".join(map(_shown, line))


def for_terminal(text: str) -> str:
    """As `printable`, but it keeps line breaks and tabs."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def _shown(char: str) -> str:
    is_space = unicodedata.category(char) == "Zs"
    return char if is_space or char.isprintable() else ascii(char)[1:-1]
