"""Where a name is defined and used: git finds the word, and tree-sitter classifies it."""

import asyncio
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from repocrew.syntax.languages import grammar_of
from repocrew.syntax.parsing import MAX_SOURCE_BYTES, Definition, Outline, outline_of
from repocrew.workspace.display import escaped
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.git import records
from repocrew.workspace.patches import reading_rank
from repocrew.workspace.tree import Tree, contents, decode_path

SEARCH_SECONDS = 10
PARSE_SECONDS = 10
MAX_OCCURRENCES = 20_000
MAX_PARSED_FILES = 50
MAX_DEFINITIONS = 20
# Only the first definitions are shown with their code.
MAX_SHOWN_DEFINITIONS = 3
MAX_DEFINITION_LINES = 80
MAX_REFERENCES = 100
MAX_LINE_BYTES = 200

_DECLARING_WORDS = (
    "def|defp|fn|fun|func|function|sub|class|struct|enum|interface|trait|type|object|module"
    "|const|let|val|var|define"
)


class Occurrence(NamedTuple):
    path: str
    line: int
    text: str

    def looks_like_definition_of(self, name: str) -> bool:
        """A guess from the line alone. The brackets are for the receiver of a Go method."""
        pattern = rf"\b(?:{_DECLARING_WORDS})\s+(?:\([^()]*\)\s*)?{re.escape(name)}\b"
        return bool(re.search(pattern, self.text))

    def __str__(self) -> str:
        return escaped(f"{self.path}:{self.line}: {self.text.strip()}")


@dataclass(frozen=True)
class _ParsedFile:
    lines: list[str]
    outline: Outline


async def occurrences(
    tree: Tree, names: Collection[str], seconds: float = SEARCH_SECONDS
) -> tuple[list[Occurrence], bool]:
    """The lines that hold any of the names as a whole word, and whether the list is complete."""
    patterns = (word for name in names for word in ("-e", name))
    found: list[Occurrence] = []
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(seconds),
            tree.git.stream("grep", "-InzwF", *patterns, tree.sha, ok=(0, 1)) as chunks,
        ):
            async for record in records(chunks, b"\n"):
                if len(found) == MAX_OCCURRENCES:
                    return found, False
                if len(fields := record.split(b"\0", 2)) == 3:
                    path = decode_path(fields[0]).removeprefix(f"{tree.sha}:")
                    text = fields[2][:MAX_LINE_BYTES].decode(errors="replace")
                    found.append(Occurrence(path, int(fields[1]), text))
            return found, True
    return found, False


async def find_definition(tree: Tree, written: str) -> str:
    *owners, name = _parts(written)
    found, is_complete = await occurrences(tree, [name])
    likely = [each for each in found if each.looks_like_definition_of(name)]
    parsed = await _parse(tree, [*likely, *found], name)
    defined = [
        (path, file, definition)
        for path, file in parsed.items()
        for definition in file.outline.definitions
        if definition.name == name
    ]
    # For `Cart.total`, the definitions that belong to `Cart` come first.
    defined.sort(key=lambda each: not _belongs_to(owners, *each[1:]))
    entries = [
        _show_definition(*each, with_code=index < MAX_SHOWN_DEFINITIONS)
        for index, each in enumerate(defined)
    ]
    entries += [str(each) for each in likely if each.path not in parsed]
    if not entries:
        advice = " Try `find_references`." if found else ""
        return f"No definition of {name} was found in this repository.{advice}"
    return _listing(entries, MAX_DEFINITIONS, is_complete)


async def find_references(tree: Tree, written: str) -> str:
    name = _parts(written)[-1]
    found, is_complete = await occurrences(tree, [name])
    found.sort(key=lambda each: (grammar_of(each.path) is None, reading_rank(each.path)))
    parsed = await _parse(tree, found, name)
    uses = {path: _lines_that_use(name, file.outline) for path, file in parsed.items()}
    entries = [
        str(each) + (_enclosing(parsed[each.path].outline, each.line) if each.path in uses else "")
        for each in found
        if each.path not in uses or each.line in uses[each.path]
    ]
    return _listing(entries, MAX_REFERENCES, is_complete) or f"Nothing uses {name}."


def _parts(written: str) -> list[str]:
    """`Cart.total()` and `Cart::total` both give `Cart` and `total`."""
    parts = re.split(r"\.|::|->|#|\\", written.strip().removesuffix("()"))
    if not re.fullmatch(r"[\w$]{1,200}[?!]?", parts[-1]):
        raise WorkspaceError("Give one name, such as `total` or `Cart.total`.")
    return parts


async def _parse(tree: Tree, found: Sequence[Occurrence], name: str) -> dict[str, _ParsedFile]:
    """Parses the first files of `found`, as many as the limits allow."""
    paths = list(dict.fromkeys(each.path for each in found if grammar_of(each.path)))
    paths = sorted(paths[:MAX_PARSED_FILES], key=reading_rank)
    entries = await tree.entries(*paths) if paths else []
    shas = {entry.path: entry.sha for entry in entries if entry.size <= MAX_SOURCE_BYTES}
    blobs = await contents(tree.git, list(shas.values()))
    parsed = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(PARSE_SECONDS):
            for path in filter(shas.__contains__, paths):
                source = blobs[shas[path]].decode(errors="replace")
                if outline := await outline_of(path, source, name):
                    parsed[path] = _ParsedFile(source.split("\n"), outline)
    return parsed


def _belongs_to(owners: Sequence[str], file: _ParsedFile, definition: Definition) -> bool:
    around = {each.name for each in file.outline.around(definition.name_line)}
    return bool(owners) and (
        owners[-1] in around or owners[-1] in file.lines[definition.name_line - 1]
    )


def _show_definition(
    path: str, file: _ParsedFile, definition: Definition, *, with_code: bool
) -> str:
    start, end = definition.start, definition.end
    if not with_code:
        return str(Occurrence(path, definition.name_line, _line(file, definition.name_line)))
    last = min(end, start + MAX_DEFINITION_LINES - 1)
    rows = [f"{number}\t{_line(file, number)}" for number in range(start, last + 1)]
    rest = [f"[It goes on to line {end}.]"] if last < end else []
    return escaped("\n".join([f"{path}:{start}-{end}", *rows, *rest, ""]))


def _line(file: _ParsedFile, number: int) -> str:
    return file.lines[number - 1][:MAX_LINE_BYTES].rstrip()


def _lines_that_use(name: str, outline: Outline) -> set[int]:
    """A definition's own name is no use, but a second occurrence on its line is."""
    uses = list(outline.uses)
    for each in outline.definitions:
        if each.name == name and each.name_line in uses:
            uses.remove(each.name_line)
    return set(uses)


def _enclosing(outline: Outline, line: int) -> str:
    names = [each.name for each in outline.around(line) if each.name and each.kind != "value"]
    return escaped(f"  [in {'.'.join(names)}]") if names else ""


def _listing(entries: Sequence[str], limit: int, is_complete: bool) -> str:
    if len(entries) > limit or not is_complete:
        entries = [*entries[:limit], "[There are more. Use `search_code` with a path.]"]
    return "\n".join(entries).rstrip()
