"""Tells when two findings of one review say the same thing."""

import re
from functools import lru_cache

from repocrew.review.findings import REMEMBERED_CHARACTERS, Finding

# Of the shorter finding's words, the other must have more than this share.
SHARED_WORDS = 0.5
# Comparing only how words begin lets "divides" match "division".
STEM_LENGTH = 4

_FILLER_WORDS = (
    "the and but for not are was has have had this that these those with without when where which"
    " while from into than then there here its can could will would should may might does also"
    " because since line code bug risk"
)
_FILLER = frozenset(_FILLER_WORDS.split())


def is_double(first: Finding, second: Finding) -> bool:
    """The same mistake on other lines is a finding of its own."""
    if (first.path, first.side) != (second.path, second.side):
        return False
    if first.lines.start >= second.lines.stop or second.lines.start >= first.lines.stop:
        return False
    these, those = _stems(first.body), _stems(second.body)
    shared = len(these & those)
    is_alike = shared >= 2 and shared > SHARED_WORDS * min(len(these), len(those))
    return is_alike or first.body.casefold().split() == second.body.casefold().split()


def merged(first: Finding, second: Finding) -> Finding:
    """The first, unless only the second has a fix; with the worse of the two severities."""
    kept = second if second.suggestion and not first.suggests else first
    rated = [each for each in (first, second) if each.severity] or [kept]
    return kept.model_copy(update={"severity": min(rated, key=lambda each: each.rank).severity})


@lru_cache(maxsize=1024)
def _stems(body: str) -> frozenset[str]:
    # Chinese and Japanese have no spaces, so each of their characters counts as a word.
    words = re.findall(
        r"[\u3040-\u9fff]|[a-z0-9\u00c0-\u303f\uac00-\ud7af]+",
        body[:REMEMBERED_CHARACTERS].casefold(),
    )
    telling = (word for word in words if len(word) > 2 or not (word.isascii() and word.isalpha()))
    return frozenset(word[:STEM_LENGTH] for word in telling if word not in _FILLER)
