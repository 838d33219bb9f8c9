"""Patterns for paths and branch names. An unusable pattern raises ValueError."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from pathspec import GitIgnoreSpec

MAX_EXPANSIONS = 256
MAX_LENGTH = 1024
# pathspec matches by backtracking, so each further wildcard multiplies the worst case.
MAX_STARS_IN_NAME = 3
MAX_STARS = 6

_BRACE_SYNTAX = re.compile(r"\\.|[{,}]")
_BRANCH_TOKEN = re.compile(r"\*\*+/|\*+|\\?.")


def expand_braces(pattern: str) -> list[str]:
    """`a.{ts,tsx}` gives `a.ts` and `a.tsx`. As in a shell, braces without a comma are literal."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a pattern may have at most {MAX_LENGTH} characters")
    expanded: dict[str, None] = {}
    pending, count = [pattern], 1
    while pending:
        current = pending.pop()
        cuts = _first_alternation(current)
        if not cuts:
            expanded[current] = None
            continue
        count += len(cuts) - 2
        if count > MAX_EXPANSIONS:
            raise ValueError(f"the braces in {pattern!r} give over {MAX_EXPANSIONS} patterns")
        before, after = current[: cuts[0]], current[cuts[-1] + 1 :]
        pending += [before + current[a + 1 : b] + after for a, b in pairwise(cuts)][::-1]
    return list(expanded)


class PathFilter:
    """Gitignore-style patterns, with braces. No patterns match no path."""

    def __init__(self, patterns: Iterable[str]) -> None:
        lines = [line for pattern in patterns for line in expand_braces(pattern)]
        self._spec = GitIgnoreSpec.from_lines(map(_path_pattern, lines))

    def matches(self, path: str) -> bool:
        return self._spec.match_file(path)


def matches_path(patterns: Iterable[str], path: str) -> bool:
    return _path_filter(tuple(patterns)).matches(path)


def matches_repository(patterns: Iterable[str], full_name: str, *, bare: bool) -> bool:
    """As `matches_branch`, in any letter case. With `bare`, the name without its owner counts."""
    lowered, full_name = [pattern.lower() for pattern in patterns], full_name.lower()
    names = (full_name, full_name.partition("/")[2]) if bare else (full_name,)
    return any(matches_branch(lowered, name) for name in names)


def matches_branch(patterns: Iterable[str], name: str) -> bool:
    """Whether a pattern matches the whole name: `*` and `?` stop at `/`, and `**` does not."""
    return any(_matches_name(line, name) for pattern in patterns for line in expand_braces(pattern))


@lru_cache(maxsize=256)
def _path_filter(patterns: tuple[str, ...]) -> PathFilter:
    return PathFilter(patterns)


def _path_pattern(line: str) -> str:
    line = re.sub(r"\*{3,}", "**", line)
    stars = [len(re.findall(r"\*+", name)) for name in line.split("/")]
    if max(stars) > MAX_STARS_IN_NAME or sum(stars) > MAX_STARS:
        raise ValueError(
            f"{line!r} has too many wildcards: "
            f"use at most {MAX_STARS}, and {MAX_STARS_IN_NAME} between two slashes"
        )
    # In git `./src` matches nothing, but people mean the top-level `src` by it.
    return re.sub(r"^(!?)\./", r"\1/", line)


def _first_alternation(pattern: str) -> list[int]:
    """The positions of the braces and commas of the leftmost group that has a comma."""
    unclosed: list[list[int]] = []
    groups = []
    for found in _BRACE_SYNTAX.finditer(pattern):
        if found[0] == "{":
            unclosed.append([found.start()])
        elif unclosed and found[0] in (",", "}"):
            unclosed[-1].append(found.start())
            if found[0] == "}" and len(group := unclosed.pop()) > 2:
                groups.append(group)
    return min(groups, default=[])


def _matches_name(pattern: str, name: str) -> bool:
    """Tracks every position that the pattern can reach, so that it never backtracks."""
    reached = {0}
    for token in _BRANCH_TOKEN.findall(pattern):
        later = range(min(reached), len(name))
        if token.startswith("**"):
            reached |= {i + 1 for i in later if token[-1] == "*" or name[i] == "/"}
        elif token == "*":
            for i in later:
                if i in reached and name[i] != "/":
                    reached.add(i + 1)
        elif token == "?":
            reached = {i + 1 for i in reached if name[i : i + 1] not in ("", "/")}
        else:
            reached = {i + 1 for i in reached if name[i : i + 1] == token[-1]}
        if not reached:
            return False
    return len(name) in reached
