"""Tells when two findings of one review say the same thing."""

import re
from functools import lru_cache

from rapidfuzz import fuzz
from rapidfuzz.utils import default_process

from repocrew.review.findings import REMEMBERED_CHARACTERS, Finding

# Duplicates share more than these parts of their words: of the shorter one, and of the longer.
# A long finding holds many words by chance, so a much shorter one must be nearly all in it.
SHARES = ((0.5, 0.25), (0.8, 0))
FEW_WORDS = 5
SAME_TEXT = 80
# Comparing only how words begin lets "divides" match "division".
STEM_LENGTH = 4

_FILLER_WORDS = (
    "the and but for not are was has have had this that these those with without when where which"
    " while from into than then there here its can could will would should may might does also"
    " because since line code bug risk"
)
_FILLER = frozenset(_FILLER_WORDS.split())
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[a-z0-9\u00c0-\u1fff\uac00-\ud7af]+")
_QUOTATION = re.compile(r'"[^"\n]{1,80}"|`[^`\n]{1,80}`')


def is_duplicate(first: Finding, second: Finding) -> bool:
    """The same mistake on other lines is a finding of its own."""
    if (first.path, first.side) != (second.path, second.side):
        return False
    if first.lines.start >= second.lines.stop or second.lines.start >= first.lines.stop:
        return False
    these, those = _stems(first.body), _stems(second.body)
    shared = len(these & those)
    fewer, more = sorted((len(these), len(those)))
    if shared < 2:
        return first.body.casefold().split() == second.body.casefold().split()
    if any(shared > max(a * fewer, b * more) for a, b in SHARES):
        return True
    # A short finding has too few telling words to go by, so there all of its words count.
    bodies = (first.body[:REMEMBERED_CHARACTERS], second.body[:REMEMBERED_CHARACTERS])
    return (
        fewer <= FEW_WORDS and fuzz.token_set_ratio(*bodies, processor=default_process) >= SAME_TEXT
    )


def merged(first: Finding, second: Finding) -> Finding:
    """The first, unless only the second has a fix; with the worse of the two severities."""
    kept = second if second.suggestion and not first.suggests else first
    rated = [each for each in (first, second) if each.severity] or [kept]
    return kept.model_copy(update={"severity": min(rated, key=lambda each: each.rank).severity})


@lru_cache(maxsize=1024)
def _stems(body: str) -> frozenset[str]:
    text = body[:REMEMBERED_CHARACTERS].casefold()
    words = [word for word in _WORD.findall(text) if not _is_filler(word)]
    # In a quotation, every word matters.
    words += _WORD.findall(" ".join(_QUOTATION.findall(text)))
    return frozenset(word[:STEM_LENGTH] for word in words)


def _is_filler(word: str) -> bool:
    return word in _FILLER or (len(word) <= 2 and word.isascii() and word.isalpha())
