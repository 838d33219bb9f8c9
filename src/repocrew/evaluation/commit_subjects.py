"""Tells from a commit's subject, read as English, what kind of change it is."""

import re

_FIX = re.compile(r"\b((bug|hot)?fix(e[sd]|ing)?|bug|crash(es)?|regression)\b", re.I)
_OTHER_TYPE = re.compile(
    r"(build|chore|ci|docs?|feat|perf|refactor|style|tests?)[:(!]|revert", re.I
)
_DOCS_OR_LINT = re.compile(
    r"\b(typos?|spelling|grammar|wording|docs|documentation|docstrings?|readme|changelog"
    r"|translations?|lint(ers?|ing)?|flake8|pylint|ruff|pep ?8|mypy|pyright|eslint|clippy"
    r"|typing|type (hints?|hinting|annotations?))\b",
    re.I,
)
_CHORE = re.compile(
    r"\b(comments|formatting|whitespace|spacing|indentation|layout|style|naming|annotations?"
    r"|warnings|deprecations?|(?<!add )(?<!add a )(?<!with )tests?|ci|merge conflicts?|nits?)\b",
    re.I,
)
_SYMPTOM = re.compile(r"\b(bug|crash(es)?|panic|regression|leak|deadlock|exception)\b", re.I)
_REFORMAT = re.compile(
    r"^style\b|\b(reformat\w*|formatting|whitespace|gofmt|rustfmt|prettier|pyupgrade"
    r"|(apply|run|use) (black|ruff))\b",
    re.I,
)


def fixes_a_bug(subject: str) -> bool:
    if not _FIX.search(subject) or _OTHER_TYPE.match(subject):
        return False
    is_upkeep = is_docs_or_lint(subject) or _CHORE.search(subject)
    return bool(_SYMPTOM.search(subject)) or not is_upkeep


def is_docs_or_lint(subject: str) -> bool:
    return bool(_DOCS_OR_LINT.search(subject))


def is_reformatting(subject: str) -> bool:
    return bool(_REFORMAT.search(subject))
