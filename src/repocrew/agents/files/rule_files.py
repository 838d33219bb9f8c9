"""Finds and reads the rule files of a tree, and the files that they import."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from repocrew.agents.files import layout
from repocrew.agents.files.header import UnreadableError, decode
from repocrew.agents.files.results import Problem
from repocrew.agents.files.rule_formats import RuleEntry, read_entries
from repocrew.agents.files.rules import IgnoreList, LinguistMark, RepositoryRules, Rule
from repocrew.agents.files.tree import FileTree, ResolvedPath, TreeWalker

MAX_RULE_FILES = 500
MAX_IMPORTS = 50
MAX_IMPORT_DEPTH = 5

_IMPORT = re.compile(r"(?<![^\s(*_])@([\w.][\w./-]*\w)")


def read_rules(
    tree: FileTree, contents: Mapping[str, bytes], paths: Iterable[str] = ()
) -> tuple[RepositoryRules, list[Problem]]:
    """The rules of the root and of each folder with a rule file among `paths`, and any warnings.

    The result is complete once `contents` holds all of its `sources`.
    """
    folders = {"", *filter(None, map(layout.rule_folder, paths))}
    reader = _RuleReader(TreeWalker(tree, contents))
    for folder in sorted(folders, key=lambda each: (len(each), each)):
        for found in reader.files_of(folder):
            reader.read(found, folder)
    return reader.result(), list(dict.fromkeys(reader.warnings))


class _RuleReader:
    def __init__(self, walker: TreeWalker) -> None:
        self._walker = walker
        self._entries: list[RuleEntry] = []
        self._visited: set[str] = set()
        self._imported: set[str] = set()
        # The first file with each text in each folder.
        self._files: dict[tuple[str, str], str] = {}
        self.warnings: list[Problem] = []

    def files_of(self, folder: str) -> Iterator[ResolvedPath]:
        names = layout.NESTED_RULE_FILES if folder else layout.ROOT_RULE_FILES
        for name in (*names, layout.GITATTRIBUTES):
            if found := self._walker.find(posixpath.join(folder, name)):
                yield found
        for name, suffixes in layout.RULE_FOLDERS.items():
            inside = self._walker.walk(posixpath.join(folder, name))
            yield from (found for found in inside if found.path.endswith(suffixes))

    def read(self, found: ResolvedPath, folder: str) -> None:
        if found.path in self._visited:
            return
        self._visited.add(found.path)
        if len(self._visited) > MAX_RULE_FILES:
            if len(self._visited) == MAX_RULE_FILES + 1:
                self._warn(found.path, 1, f"Only {MAX_RULE_FILES} rule files are read.")
        elif text := self._text(found):
            self._interpret(found, folder, text)

    def result(self) -> RepositoryRules:
        entries = self._entries
        return RepositoryRules(
            rules=tuple(each for each in entries if isinstance(each, Rule) and each.text),
            ignore_lists=tuple(each for each in entries if isinstance(each, IgnoreList)),
            marks=tuple(each for each in entries if isinstance(each, LinguistMark)),
            files=tuple(self._files.values()),
            sources=frozenset(self._walker.wanted),
        )

    def _interpret(self, found: ResolvedPath, folder: str, text: str) -> None:
        try:
            entries = read_entries(found.path, folder, text)
        except UnreadableError as error:
            self._warn(found.path, error.line, str(error))
            return
        except ValueError as error:
            self._warn(found.path, 1, f"A pattern cannot be used: {str(error).rstrip('.')}.")
            return
        if posixpath.basename(found.path) != layout.GITATTRIBUTES:
            self._files.setdefault((folder, text.strip()), found.path)
        for entry in entries:
            self._entries.append(entry)
            if isinstance(entry, Rule) and found.path.endswith((".md", ".mdc")):
                self._import_into(entry, found.real_path, {found.real_path}, MAX_IMPORT_DEPTH)

    def _import_into(self, rule: Rule, importer: str, seen: set[str], depth: int) -> None:
        """An imported file becomes a rule of its own, for the same paths as its importer."""
        for name in _imports(rule.text) if depth else ():
            path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), name))
            found = self._walker.find(path)
            if not found or found.is_folder or found.problem or found.real_path in seen:
                continue
            seen.add(found.real_path)
            if found.real_path not in self._imported and len(self._imported) >= MAX_IMPORTS:
                self._warn(path, 1, f"Only {MAX_IMPORTS} files are imported.")
                continue
            self._imported.add(found.real_path)
            imported = replace(rule, source=path, text=self._text(found).strip())
            self._entries.append(imported)
            self._import_into(imported, found.real_path, seen, depth - 1)

    def _text(self, found: ResolvedPath) -> str:
        """Returns an empty string if the file cannot be read, or has not been fetched yet."""
        if found.refusal:
            self._warn(found.path, 1, found.refusal)
            return ""
        try:
            text = decode(self._walker.read(found.real_path) or b"")
        except UnreadableError as error:
            self._warn(found.path, error.line, str(error))
            return ""
        return text if text.strip() else ""

    def _warn(self, path: str, line: int, message: str) -> None:
        self.warnings.append(Problem(path, line, f"{message} It is left out."))


def _imports(text: str) -> list[str]:
    """The paths after an `@`, outside code."""
    if not _IMPORT.search(text):
        return []
    # Imported late: loading the Markdown parser would slow `repocrew check` down.
    from repocrew.text.prose import prose_lines

    return _IMPORT.findall("\n".join(prose_lines(text)))
