"""Tells when two findings of one review say the same thing.

A wrong merge loses a finding, while a missed one only repeats it, so in doubt both are kept.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from repocrew.review.findings import Finding

# A repetition has more than this share of the shorter finding's words.
REPEATED_SHARE = 0.8
# A paraphrase has more than these shares of the shorter and the longer one's words.
SHORTER_SHARE, LONGER_SHARE = 0.5, 0.25
# Two shared words may be only the subject, as in "the retry loop".
MIN_SHARED_WORDS = 3
# Comparing only how words begin lets "divides" match "division".
STEM_LENGTH = 4
MAX_COMPARED_CHARACTERS = 2_000

_FILLER_WORDS = (
    "the and but for not are was has have had this that these those with without when where which"
    " while from into than then there here its can could will would should may might does also"
    " because since instead rather never line code bug risk"
)
_FILLER = frozenset(_FILLER_WORDS.split())
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[a-z0-9\u00c0-\u1fff\uac00-\ud7af]+")
# The name of an exception, such as ZeroDivisionError, is read as words.
_EXCEPTION_GAP = re.compile(r"(?<=[a-z])(?=(?:[A-Z][a-z]+){0,3}(?:Error|Exception)\b)")
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|s)$")
# A quotation, a number, or a name such as `a_b`, `a.b(c)` or `aB`.
_NAME = re.compile(
    r"\"[^\"\n]{1,80}\"|`[^`\n]{1,80}`|\b\d+\b|\b(?=\w*?(?:\w[_.(]\w|[a-z][A-Z]))[\w.(]+", re.ASCII
)


class _Stems(NamedTuple):
    prose: frozenset[str]
    # Different findings on one line name the same code, so shared names prove little.
    names: frozenset[str]

    @property
    def all(self) -> frozenset[str]:
        return self.prose | self.names

    def is_covered_by(self, shared: frozenset[str]) -> bool:
        """Whether the shared words cover the finding's prose, and not only the code it names."""
        return len(self.prose & shared) >= SHORTER_SHARE * len(self.prose)


def is_duplicate(first: Finding, second: Finding) -> bool:
    """The same mistake on other lines is a finding of its own."""
    if (first.path, first.side) != (second.path, second.side):
        return False
    if first.lines.start >= second.lines.stop or second.lines.start >= first.lines.stop:
        return False
    shorter, longer = sorted(map(_stems, (first.body, second.body)), key=lambda s: len(s.all))
    shared = shorter.all & longer.all
    if len(shared) < 2:
        return _plain(first.body) == _plain(second.body)
    if shorter.prose == longer.prose and shorter.names - longer.names:
        return False  # The same remark is made about two things.
    if not any(each.is_covered_by(shared) for each in (shorter, longer)):
        return False
    is_repetition = len(shared) > REPEATED_SHARE * len(shorter.all)
    needed = max(SHORTER_SHARE * len(shorter.all), LONGER_SHARE * len(longer.all))
    is_paraphrase = len(shared) >= MIN_SHARED_WORDS and len(shared) > needed
    return is_repetition or is_paraphrase


def merged(first: Finding, second: Finding) -> Finding:
    """Keeps the first unless only the second suggests a fix, and takes the worse severity."""
    kept = second if second.suggestion and not first.suggests else first
    rated = [each for each in (first, second) if each.severity] or [kept]
    return kept.model_copy(update={"severity": min(rated, key=lambda each: each.rank).severity})


@lru_cache(maxsize=1024)
def _stems(body: str) -> _Stems:
    text = body[:MAX_COMPARED_CHARACTERS]
    names = frozenset(map(_stem, _words(" ".join(_NAME.findall(text)))))
    words = (word for word in _words(text) if not _is_filler(word))
    return _Stems(frozenset(map(_stem, words)) - names, names)


def _words(text: str) -> list[str]:
    return _WORD.findall(_EXCEPTION_GAP.sub(" ", text).casefold())


def _plain(text: str) -> list[str]:
    return text.casefold().rstrip(". \n").split()


def _stem(word: str) -> str:
    return _ENDING.sub("", word)[:STEM_LENGTH]


def _is_filler(word: str) -> bool:
    return word in _FILLER or (len(word) <= 2 and word.isascii() and word.isalpha())
