"""The languages that can be parsed, by file suffix."""

from posixpath import splitext
from typing import NamedTuple


class Grammar(NamedTuple):
    module: str
    # Files of one family can use each other's names.
    family: str
    # The module's function that returns the grammar.
    function: str = "language"


_SUFFIXES = {
    ".py .pyi": Grammar("tree_sitter_python", "python"),
    ".js .jsx .mjs .cjs": Grammar("tree_sitter_javascript", "javascript"),
    ".ts .mts .cts": Grammar("tree_sitter_typescript", "javascript", "language_typescript"),
    ".tsx": Grammar("tree_sitter_typescript", "javascript", "language_tsx"),
    ".go": Grammar("tree_sitter_go", "go"),
    ".rs": Grammar("tree_sitter_rust", "rust"),
    ".java": Grammar("tree_sitter_java", "java"),
    ".c": Grammar("tree_sitter_c", "c"),
    # A `.h` file may be C or C++, and the C++ grammar reads nearly all of C.
    ".h .cc .cpp .cxx .hh .hpp .hxx": Grammar("tree_sitter_cpp", "c"),
    ".cs": Grammar("tree_sitter_c_sharp", "c#"),
    ".rb .rake": Grammar("tree_sitter_ruby", "ruby"),
    ".php": Grammar("tree_sitter_php", "php", "language_php"),
}
_GRAMMARS = {suffix: grammar for row, grammar in _SUFFIXES.items() for suffix in row.split()}
# These only tell whether a file parses. Python is among them, since its tree-sitter grammar
# accepts wrong indentation.
_STRICT_PARSERS = {
    ".py": ("ast", "parse"),
    ".json": ("json", "loads"),
    ".toml": ("tomllib", "loads"),
    ".yaml": ("yaml", "parse"),
    ".yml": ("yaml", "parse"),
}


def grammar_of(path: str) -> Grammar | None:
    return _GRAMMARS.get(splitext(path)[1].lower())


def strict_parser_of(path: str) -> tuple[str, str] | None:
    return _STRICT_PARSERS.get(splitext(path)[1].lower())
