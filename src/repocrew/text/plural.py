"""Counts inside a sentence."""


def plural(count: float, noun: str, many: str = "") -> str:
    """Gives "1 file" or "1,200 files". Pass `many` if the plural is not the noun and an "s"."""
    number = f"{count:,}" if isinstance(count, int) else f"{count:,g}"
    return f"{number} {noun if count == 1 else many or noun + 's'}"
