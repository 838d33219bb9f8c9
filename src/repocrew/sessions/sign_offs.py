"""Tells a final answer that is worth posting from one that only signs off after a comment."""

import re

from rapidfuzz import fuzz

MAX_SIGN_OFF_CHARACTERS = 300

_BARE = re.compile(r"\W*(?:all )?(?:done|ok(?:ay)?|finished|completed?)\W*", re.IGNORECASE)
_POINTS_AT_THE_COMMENT = re.compile(
    r"\b(?:posted|commented|replied|responded|answered|(?:my|the|a) (?:comment|reply))\b",
    re.IGNORECASE,
)


def adds_nothing(answer: str, comment: str, *, has_worked_since: bool) -> bool:
    """In doubt it says no, since a lost answer costs more than a spare comment."""
    if _BARE.fullmatch(answer) or answer.strip() in comment:
        return True
    if has_worked_since:
        return False
    if len(answer) <= MAX_SIGN_OFF_CHARACTERS and _POINTS_AT_THE_COMMENT.search(answer):
        return True
    return len(answer) <= len(comment) and fuzz.partial_ratio(answer[:1000], comment[:2000]) > 85
