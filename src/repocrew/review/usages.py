"""Where the symbols that a pull request changes are used, so that broken callers are noticed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from repocrew.review.widening import changed_lines
from repocrew.syntax.languages import grammar_of
from repocrew.syntax.parsing import Outline, outline_of
from repocrew.workspace.display import escaped
from repocrew.workspace.patches import Line, lines_of, reading_rank
from repocrew.workspace.pull_diff import PullDiff
from repocrew.workspace.symbols import MAX_LINE_BYTES, Occurrence

MAX_SYMBOLS = 50
MAX_PLACES = 4
# Shorter names match too much that has nothing to do with them.
MIN_NAME_LENGTH = 3

_WORD = re.compile(r"[\w$]+")


async def changed_symbols(path: str, lines: Sequence[Line], outline: Outline | None) -> list[str]:
    """The names whose definitions a file's change edits or removes. New ones break no caller."""
    old_words = _words(line for line in lines if line.old)
    edited = (_symbol_at(outline, line) for line in changed_lines(lines)) if outline else ()
    names = [name for name in edited if name in old_words]
    # A definition can only be gone if its name is, so most files need no second parse.
    added_words = _words(line for line in lines if not line.old)
    gone = _words(line for line in lines if not line.new) - added_words
    before = "\n".join(line.text[1:] for line in lines if line.old)
    if gone and (old := await outline_of(path, before)):
        names += [
            each.name
            for each in old.definitions
            if each.name in gone and _symbol_at(old, each.name_line) == each.name
        ]
    return [name for name in dict.fromkeys(names) if _is_distinctive(name)]


def usage_lines(
    symbols: Sequence[tuple[str, str]],
    found: Sequence[Occurrence],
    diff: PullDiff,
    sources: Mapping[str, str],
) -> dict[str, list[str]]:
    """For each file, a line for each of its `symbols` (path and name) that other files use.

    `found` may be from before the change, so the changed files are searched in `sources` instead.
    """
    names = {name for _, name in symbols}
    places: dict[str, list[Occurrence]] = {name: [] for name in names}
    unchanged = (each for each in found if not diff.file(each.path))
    for each in (*unchanged, *_lines_in(sources, names)):
        for name in names.intersection(_WORD.findall(each.text)):
            if not each.looks_like_definition_of(name):
                places[name].append(each)
    lines: dict[str, list[str]] = {}
    for path, name in symbols:
        others = [
            e for e in places[name] if e.path != path and _language(e.path) == _language(path)
        ]
        if others:
            lines.setdefault(path, []).append(_describe(path, name, others))
    return lines


def _describe(path: str, name: str, places: Sequence[Occurrence]) -> str:
    # The first use in each file tells more than several in one.
    firsts = {each.path: each for each in reversed(places)}
    named = sorted(firsts.values(), key=lambda each: (reading_rank(each.path), each.path))
    listed = ", ".join(f"{each.path}:{each.line}" for each in named[:MAX_PLACES])
    more = len(places) - len(named[:MAX_PLACES])
    return escaped(f"{name} ({path}): {listed}" + (f" and {more} more" if more else ""))


def _lines_in(sources: Mapping[str, str], names: set[str]) -> Iterator[Occurrence]:
    pattern = re.compile("|".join(map(re.escape, names)))
    for path, source in sources.items():
        for number, text in enumerate(lines_of(source), 1):
            if pattern.search(text):
                yield Occurrence(path, number, text[:MAX_LINE_BYTES])


def _symbol_at(outline: Outline, line: int) -> str:
    """The innermost definition around a line that code outside of it can name."""
    name = ""
    for each in outline.around(line):
        if each.kind == "function":
            # A constructor is called by the name of its class.
            return name if each.name in ("__init__", "constructor", "initialize") else each.name
        name = each.name
    return name


def _words(lines: Iterable[Line]) -> set[str]:
    return set(_WORD.findall("\n".join(line.text for line in lines)))


def _is_distinctive(name: str) -> bool:
    return len(name) >= MIN_NAME_LENGTH and name != "main" and not name.startswith("__")


def _language(path: str) -> str | None:
    grammar = grammar_of(path)
    return grammar and grammar.family
