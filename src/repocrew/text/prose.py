"""A comment's prose, without code, quotes or links. Mentions and commands count only there."""

import re
from collections.abc import Iterator

from repocrew.text.layout import Layout, Span, layout_of, mask, runs

# Stands for what was removed, so that the text after it does not start a line.
PLACEHOLDER = "\N{OBJECT REPLACEMENT CHARACTER}"

_NOT_PROSE_ELEMENTS = frozenset({"a", "blockquote", "code", "kbd", "pre", "samp", "tt"})
# Scripts in which a word can follow a name without a space: Thai, Lao, Tibetan, Burmese, Khmer,
# Chinese, Japanese and Korean, with their punctuation.
UNSPACED = (
    r"\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff"
    r"\uff00-\uffef\U00020000-\U0003ffff"
)
# A part of a host name is in one script or the other, so `@helper看看main.py` is no address.
_HOST_PART = rf"(?:(?:[^\W{UNSPACED}]|-)++|(?:(?=\w)[{UNSPACED}])++)"
_ADDRESS = re.compile(
    r"(?<![a-z0-9+.-])(?:[a-z][a-z0-9+.-]*+://|www\.)[^\s<\u3001\u3002\uff0c]++"
    rf"|(?<![\w.+-])[_.+-]*+[^\W_][\w.+-]*+@{_HOST_PART}(?:\.{_HOST_PART})++",
    re.IGNORECASE,
)
_MENTION = re.compile(
    r"(?<![a-z0-9@/\\])(?<![a-z0-9]_)@([a-z0-9]++(?:[-_]++[a-z0-9]++)*+)"
    rf"(?![^\W_{UNSPACED}]|[/@.][a-z0-9])",
    re.IGNORECASE,
)
_LINE = re.compile(r"[^\r\n]+")


def prose_lines(markdown: str) -> list[str]:
    """Each line that holds prose, stripped, with a placeholder for whatever else it held."""
    return [prose for _, prose in _lines(markdown)]


def mentions(markdown: str) -> set[str]:
    """The lower-cased names after an `@` in prose. A team is not a name."""
    if "@" not in markdown:
        return set()
    return {name.lower() for line in prose_lines(markdown) for name in _MENTION.findall(line)}


def command_lines(markdown: str) -> list[str]:
    """The source of each line that starts in prose, stripped, with its code and links intact."""
    return [source for source, prose in _lines(markdown) if not prose.startswith(PLACEHOLDER)]


def _lines(markdown: str) -> Iterator[tuple[str, str]]:
    layout = layout_of(markdown)
    is_prose = mask(len(markdown), layout.text)
    for start, end in _not_prose(layout, len(markdown)):
        is_prose[start:end] = bytes(end - start)
    for line in _LINE.finditer(markdown):
        parts = runs(line[0], is_prose[line.start() : line.end()])
        prose = "".join(_ADDRESS.sub(PLACEHOLDER, p) if kept else PLACEHOLDER for p, kept in parts)
        if prose.replace(PLACEHOLDER, "").strip():
            yield line[0].strip(), prose.strip()


def _not_prose(layout: Layout, length: int) -> Iterator[Span]:
    yield from (*layout.code, *layout.quotes, *layout.comments, *layout.links)
    yield from (image.span for image in layout.images)
    yield from (tag.span for tag in layout.tags)
    element, start, depth = "", 0, 0
    for tag in layout.tags:
        if depth == 0 and tag.name in _NOT_PROSE_ELEMENTS and not tag.closes:
            element, start, depth = tag.name, tag.span.start, 1
        elif depth and tag.name == element:
            depth += -1 if tag.closes else 1
            if depth == 0:
                yield Span(start, tag.span.end)
    if depth:
        yield Span(start, length)
