"""Lists of names inside a sentence."""

from collections.abc import Iterable


def short_list(names: Iterable[str], limit: int = 20) -> str:
    """Joins the first `limit` names and counts the others, as in "a, b and 3 more"."""
    names = list(names)
    listed = ", ".join(names[:limit])
    return f"{listed} and {len(names) - limit:,} more" if len(names) > limit else listed
