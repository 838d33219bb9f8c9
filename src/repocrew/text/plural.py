"""Counts inside a sentence."""


def plural(count: int, noun: str) -> str:
    """Gives "1 file" or "1,200 files". The noun's plural must end in a plain "s"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
