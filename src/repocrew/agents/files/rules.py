"""A repository's rules: instructions for agents, each with the paths that it covers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

PathTest = Callable[[str], bool]
Audience = Literal["everyone", "reviewers", "others"]


@dataclass(frozen=True)
class Rule:
    # The file that it comes from.
    source: str
    text: str
    # None means that the rule covers every path.
    covers: PathTest | None = None
    # Describes `covers` for a reader, as a folder or globs.
    scope: str = ""
    audience: Audience = "everyone"

    def is_for(self, *, reviewer: bool) -> bool:
        return self.audience in ("everyone", "reviewers" if reviewer else "others")


@dataclass(frozen=True)
class IgnoreList:
    """Files that another review tool's configuration leaves out."""

    source: str
    covers: PathTest


@dataclass(frozen=True)
class LinguistMark:
    """What a line of `.gitattributes` says about some files."""

    attribute: Literal["generated", "vendored"]
    is_set: bool
    covers: PathTest


@dataclass(frozen=True)
class RepositoryRules:
    # Outer folders come first, so a later rule or mark is the more specific one.
    rules: tuple[Rule, ...] = ()
    ignore_lists: tuple[IgnoreList, ...] = ()
    marks: tuple[LinguistMark, ...] = ()
    # The rule files, without the files that they import.
    files: tuple[str, ...] = ()
    # Every path that was read, the targets of links and imports included.
    sources: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        """Roughly the bytes that they take in memory."""
        return 1_000 * (len(self.sources) + 1) + sum(len(rule.text) for rule in self.rules)

    def general(self, *, reviewer: bool) -> list[Rule]:
        """The rules that hold for every path."""
        rules = (rule for rule in self.rules if rule.is_for(reviewer=reviewer))
        return _distinct(rule for rule in rules if rule.covers is None)

    def scoped(self, paths: Sequence[str], *, reviewer: bool) -> list[Rule]:
        """The further rules that hold for some of these paths."""
        known = {rule.text for rule in self.general(reviewer=reviewer)}
        return _distinct(
            rule
            for rule in self.rules
            if rule.covers and rule.is_for(reviewer=reviewer) and rule.text not in known
            if any(map(rule.covers, paths))
        )


def _distinct(rules: Iterable[Rule]) -> list[Rule]:
    """`CLAUDE.md` is often a copy of `AGENTS.md`, a link to it, or an import of it."""
    first: dict[tuple[str, str], Rule] = {}
    for rule in rules:
        first.setdefault((rule.text, rule.scope), rule)
    return list(first.values())
