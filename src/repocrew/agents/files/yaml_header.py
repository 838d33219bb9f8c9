"""Parses a Markdown file's header as YAML, or key by key if it is not valid YAML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import dedent

from repocrew.agents.files import keys
from repocrew.agents.files.frontmatter import KEY_LINE
from repocrew.agents.files.header import ProblemCollector, Setting, UnreadableError
from repocrew.agents.files.layout import MAX_NODES
from repocrew.agents.files.yaml_values import InvalidYamlError, YamlReader
from repocrew.agents.spelling import quoted

# A value that starts like this was meant as a list, a map, a quoted string or an alias.
_STRUCTURED = re.compile(r"""[\[{"'&!|>`]|\*\w|- """)
# This matches a list that lacks only its brackets, such as `"Read", "Grep"`.
_QUOTED_ITEMS = re.compile(r"""(?:(?:"[^"\n]*+"|'[^'\n]*+')\s*+(?:,\s*+|$)){2,}+""")
# This matches a mistyped key: indented, marked up, in two words, or without its colon.
_MISTYPED_KEY = re.compile(
    r"""[\s*`"'-]*+([A-Za-z][\w-]*+(?: \w++)?)[*`"']*+\s*+[:\uff1a=]"""
    r"|([a-z][\w-]*+) ++(?:[\[A-Z\d]|(?:true|false|[a-z]++_[a-z]++)$)"
)


@dataclass
class _KeyBlock:
    """An unindented key, with the lines that follow it up to the next key."""

    key: str
    line: int
    lines: list[str]


def read_header(text: str, first_line: int, problems: ProblemCollector) -> list[Setting]:
    # Web pages indent with no-break spaces, which would turn nested keys into top-level ones.
    text = re.sub("(?m)^[ \u00a0]+", lambda indent: " " * len(indent[0]), text)
    try:
        return YamlReader(problems.path).settings(text, first_line)
    except InvalidYamlError:
        pass
    reader = YamlReader(problems.path)
    settings = []
    for block in _key_blocks(dedent(text), first_line, problems):
        written = "\n".join(block.lines)
        if keys.known_key(block.key) not in keys.TEXT and _QUOTED_ITEMS.fullmatch(written):
            written = f"[{written}]"
        try:
            settings += reader.settings(f"{block.key}: {written}\n", block.line)
        except InvalidYamlError as error:
            if (plain := _plain_text(block)) is not None:
                settings.append(Setting(block.key, plain, problems.path, block.line))
            else:
                problems.error(error.line, f"{quoted(block.key)} is not valid YAML: {error}.")
    return settings


def _key_blocks(text: str, first_line: int, problems: ProblemCollector) -> list[_KeyBlock]:
    blocks: list[_KeyBlock] = []
    for number, (line, in_example) in enumerate(_lines(text), first_line):
        found = None if in_example else KEY_LINE.match(line)
        in_description = bool(blocks) and keys.known_key(blocks[-1].key) == "description"
        if found and _starts_block(found, in_description):
            blocks.append(_KeyBlock(found[1], number, [line[found.end() :].lstrip()]))
        elif blocks:
            blocks[-1].lines.append(line)
            if in_description and not in_example:
                _check_description_line(blocks[-1], number, problems)
        elif line.strip() and not line.lstrip().startswith(("#", "<!--")):
            problems.error(number, "The header is not valid YAML: expected `key: value`.")
        if len(blocks) > MAX_NODES // 2:
            raise UnreadableError(number, f"The header has over {MAX_NODES:,} nodes.")
    return blocks


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it starts inside an `<example>` that is closed later."""
    last_close, position, inside = text.rfind("</example>"), 0, False
    for line in text.split("\n"):
        yield line, inside and position <= last_close
        position += len(line) + 1
        opened, closed = line.rfind("<example>"), line.rfind("</example>")
        inside = inside if opened == closed else opened > closed


def _starts_block(found: re.Match[str], in_description: bool) -> bool:
    line, key = found.string, found[1]
    if line[0] in " \t":
        return False
    if keys.known_key(key) or keys.mistyped_restriction(key):
        return True
    # `Examples:` and `Note: ...` continue a description, and `https://...` is not a key.
    return line[found.end() :][:1] in ("", " ", "\t") and not (in_description and key.istitle())


def _check_description_line(block: _KeyBlock, number: int, problems: ProblemCollector) -> None:
    """Report a line that looks like a setting but was read as part of the description."""
    line = block.lines[-1]
    if block.lines[0].startswith(("|", ">")) and line.startswith(" "):
        return
    key = (found[1] or found[2]) if (found := _MISTYPED_KEY.match(line)) else ""
    if keys.restricts(key) and (key[0].islower() or line.startswith(key)):
        fault = "is indented" if KEY_LINE.match(line) else "is not written as `key: value`"
        problems.error(number, f"{quoted(key)} {fault}, so it is part of the description.")
    elif re.match(r"#+ ", line) and not block.lines[-2].strip():
        problems.warn(number, "This is inside the header. Is a closing `---` missing above it?")


def _plain_text(block: _KeyBlock) -> str | None:
    """Read an invalid YAML value as plain text. Return None if it is a list or a block."""
    key, first = keys.known_key(block.key), block.lines[0].strip()
    if key == "description":
        return _unquoted("\n".join(block.lines).strip())
    if any(line.strip() and not line.startswith("#") for line in block.lines[1:]):
        return None
    is_text = key is None or key in keys.TEXT or not _STRUCTURED.match(first)
    return _unquoted(first) if is_text else None


def _unquoted(text: str) -> str:
    if text[:1] in ("|", ">") and "\n" in text:
        return dedent(text.split("\n", 1)[1]).strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
