"""Where the code, quotes, links and HTML lie in Markdown source, so that it can be edited in place.

markdown-it gives blocks their lines but inline tokens no position, so its inline rules are
wrapped to record where they matched.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain, zip_longest
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

LINE_END = re.compile(r"\r\n?|\n")
_QUOTE_MARKS = re.compile(r"^[ \t>]+", re.MULTILINE)
_TABLE_CELL = re.compile(r"(?:\\\||[^|])+")
_INLINE_MARKUP = re.compile(r"[`<\[]")
# Browsers hide processing instructions and declarations just as they hide comments.
_HTML = re.compile(
    r"(?P<comment><!--)|(?P<hidden><(?:[?!]|/(?![a-zA-Z]))[^>]*+>?)"
    r"|</?(?P<name>[a-zA-Z][\w-]*+)"
    r"""(?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+'|(?P<unclosed>["'].*+))?)*+)>?""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s*+[^\s=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|\S*+))?""")
# A reader can see where a link or an image leads. No other attribute shows on the page.
_SHOWN_ATTRIBUTE = re.compile(r"""\s*+(?:(?:href|src)=["']?[^\s"']*+["']?|open|/|)""", re.I)
_DEFINITION_TITLE = re.compile(r"\]:[\s>]*+(?:[^\s<]\S*+|<[^\s>]*+>|)(.*?)[\r\n]*+\Z", re.DOTALL)
_FENCE_INFO = re.compile(r"[`~]{3,}+[ \t]*+[\w+#.-]{0,30}([^\r\n]*+)")
_FOOTNOTE = re.compile(r"^[ \t>]*+(\[\^[^\[\]\s]++\]):", re.MULTILINE)
# Unlike other blocks, these HTML blocks run on past blank lines until their own ending.
_ENDLESS_HTML = re.compile(r"\s*<(\?|!\[CDATA\[|![a-z]|(?:pre|script|style|textarea)\b)", re.I)

_MAX_BLOCK_DEPTH = 30
_MIN_STEPS = 60_000
# Deeper nesting makes a long run of `[` slow to parse. A linked badge needs three levels.
_MAX_BRACKET_DEPTH = 4
# The label of `[text][label]` is not shown, so one with room for a sentence counts as hidden.
_MAX_LABEL = 24

InlineRule = Callable[[StateInline, bool], bool]


class Span(NamedTuple):
    start: int
    end: int


class Image(NamedTuple):
    span: Span
    url: str
    alt: str


class Tag(NamedTuple):
    span: Span
    name: str
    closes: bool


@dataclass
class Layout:
    """Spans of the unchanged source. `text` is whatever GitHub lays out as running text."""

    text: list[Span] = field(default_factory=list)
    code_blocks: list[Span] = field(default_factory=list)
    code_spans: list[Span] = field(default_factory=list)
    quotes: list[Span] = field(default_factory=list)
    links: list[Span] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    html: list[Span] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    comments: list[Span] = field(default_factory=list)
    # Other text that the page does not show, such as titles, attributes and unused definitions.
    hidden: list[Span] = field(default_factory=list)
    # What the parser passed over, because lists or quotes were too many or too deep.
    unread: list[Span] = field(default_factory=list)
    # The lines that would end what the source leaves open.
    closers: list[str] = field(default_factory=list)

    @property
    def code(self) -> list[Span]:
        return self.code_blocks + self.code_spans


def mask(length: int, spans: Iterable[Span]) -> bytearray:
    """Returns one byte for each character, which is 1 inside any of the spans."""
    marks = bytearray(length)
    for start, end in spans:
        marks[start:end] = b"\1" * (end - start)
    return marks


def runs(source: str, marks: bytearray) -> Iterator[tuple[str, int]]:
    """Splits the source wherever its mark changes."""
    for run in re.finditer(rb"\x00+|\x01+|\x02+", marks):
        yield source[run.start() : run.end()], marks[run.start()]


@lru_cache(maxsize=4)  # One comment is read for mentions, for commands and for the prompt.
def layout_of(source: str) -> Layout:
    try:
        return _Reader(source).read()
    except _TooComplex:
        return Layout(unread=[Span(0, len(source))])


class _TooComplex(Exception):
    pass


def _count_step(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Matches nothing, but bounds the work.

    Each level of nesting looks at every line again, and a table pads every row to its full width.
    """
    state.env["steps"] += 1
    if state.env["steps"] + len(state.tokens) > max(_MIN_STEPS, len(state.src)):
        raise _TooComplex
    return False


def _recording(rule: InlineRule) -> InlineRule:
    def recorded(state: StateInline, silent: bool) -> bool:
        start, first = state.pos, len(state.tokens)
        matched = rule(state, silent)
        # An image's description is parsed apart, with positions of its own.
        if matched and not silent and state.tokens is state.env["tokens"]:
            token = next((t for t in state.tokens[first : first + 2] if t.type != "text"), None)
            if token:
                hidden = list(_hidden_parts(state, token, start))
                state.env["found"].append((token, start, state.pos, hidden))
        return matched

    return recorded


def _hidden_parts(state: StateInline, token: Token, start: int) -> Iterator[Span]:
    """The parts of the link or image just read that its page does not show."""
    is_image, end = token.type == "image", state.pos
    if not is_image and (token.type != "link_open" or token.markup == "autolink"):
        return
    text_end = state.md.helpers.parseLinkLabel(state, start + is_image)
    if is_image:
        yield Span(start + len("!["), text_end)
    if "label" in token.meta:
        is_the_text = not is_image and end - text_end <= len("][]")
        if len(token.meta["label"]) > _MAX_LABEL and not is_the_text:
            del token.meta["label"]  # Its definition then counts as unused.
            yield Span(text_end + 1, end)
        return
    opening = text_end + len("](")
    first = end - len(state.src[opening:end].lstrip())
    address = state.md.helpers.parseLinkDestination(state.src, first, end)
    is_address = address.ok and len(state.src[first : address.pos].split()) == 1
    yield Span(address.pos if is_address else opening, end - 1)


@cache
def _block_parser() -> MarkdownIt:
    options = {"inline_definitions": True, "maxNesting": _MAX_BLOCK_DEPTH}
    parser = MarkdownIt("commonmark", options).enable("table")
    chains = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "count_step", _count_step, {"alt": chains})
    parser.core.ruler.enableOnly(["normalize", "block"])
    return parser


@cache
def _inline_parser() -> MarkdownIt:
    options = {"store_labels": True, "maxNesting": _MAX_BRACKET_DEPTH}
    parser = MarkdownIt("commonmark", options).disable(["emphasis", "entity", "newline"])
    parser.inline.ruler.at("backticks", _recording(rules_inline.backtick))
    for name in ("link", "image", "autolink", "html_inline"):
        parser.inline.ruler.at(name, _recording(getattr(rules_inline, name)))
    return parser


class _Reader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.line_starts = [0, *(end.end() for end in LINE_END.finditer(source)), len(source)]
        self.layout = Layout()
        self.env: EnvType = {"steps": 0}
        self.definitions: list[tuple[str, Span]] = []
        self.used_labels: set[str] = set()
        self.columns = 0

    def read(self) -> Layout:
        blocks = _block_parser().parse(self.source, self.env)
        for previous, token in zip(chain([None], blocks), blocks, strict=False):
            is_cell = previous is not None and previous.type in ("th_open", "td_open")
            if token.type in ("table_open", "th_open"):
                self.columns = self.columns + 1 if token.type == "th_open" else 0
            if token.map and not is_cell:
                start, end = token.map
                self._block(token, Span(self.line_starts[start], self.line_starts[end]))
        for label, span in self.definitions:
            title = label in self.used_labels and _DEFINITION_TITLE.search(self.source, *span)
            self.layout.hidden.append(Span(*title.span(1)) if title else span)
            self.used_labels.discard(label)  # Only the first definition of a label counts.
        if blocks and (closer := _closer(blocks[-1])):
            self.layout.closers.append(closer)
        self._read_html()
        self._read_footnotes()
        return self.layout

    def _block(self, token: Token, span: Span) -> None:
        is_container = token.type in ("blockquote_open", "list_item_open")
        if is_container and token.level + 1 >= _MAX_BLOCK_DEPTH:
            self.layout.unread.append(span)
        match token.type:
            case "fence" | "code_block":
                self.layout.code_blocks.append(span)
                if token.info and (info := _FENCE_INFO.search(self.source, *span)):
                    self.layout.hidden.append(Span(*info.span(1)))
            case "blockquote_open":
                self.layout.quotes.append(span)
            case "definition":
                self.definitions.append((token.meta["id"], span))
            case "html_block":
                self.layout.text.append(span)
                self.layout.html.append(span)
            case "inline":
                self.layout.text.append(span)
                self._inline(span)
            case "tr_open":
                self.layout.text.append(span)
                for cell in _TABLE_CELL.finditer(self.source, *span):
                    self._inline(Span(*cell.span()))
                self._hide_excess_cells(span)

    def _hide_excess_cells(self, row: Span) -> None:
        cells = list(_TABLE_CELL.finditer(self.source, *row))
        has_margin = bool(cells) and cells[0].start() == row.start and not cells[0][0].strip(" \t>")
        # The header row is read before its columns are counted.
        for cell in cells[self.columns + has_margin :] if self.columns else ():
            self.layout.hidden.append(Span(cell.start(), cell.start() + len(cell[0].rstrip())))

    def _inline(self, span: Span) -> None:
        if not _INLINE_MARKUP.search(self.source, *span):
            return
        # Each replacement keeps the length, so positions stay those of the source.
        text = self.source[span.start : span.end].replace("\r\n", " \n").replace("\r", "\n")
        text = _blank_quote_marks(text).replace("\0", "\ufffd")
        self.env.update(tokens=[], found=[])
        parser = _inline_parser()
        parser.inline.parse(text, parser, self.env, self.env["tokens"])
        for token, start, end, hidden in self.env["found"]:
            found = Span(span.start + start, span.start + end)
            self.layout.hidden += [Span(span.start + a, span.start + b) for a, b in hidden]
            self.used_labels.add(token.meta.get("label", ""))
            match token.type:
                case "code_inline":
                    self.layout.code_spans.append(found)
                case "html_inline":
                    self.layout.html.append(found)
                case "link_open":
                    self.layout.links.append(found)
                case "image":
                    self.layout.images.append(Image(found, str(token.attrs["src"]), token.content))

    def _read_html(self) -> None:
        """Only raw HTML can end a comment: in any other text, `-->` reaches the page escaped."""
        opened: int | None = None
        source = self._without_quote_marks()
        for position, end in self.layout.html:
            while position < end:
                if opened is not None:
                    ending = self.source.find("-->", max(position, opened + 2), end)
                    if ending < 0:
                        break
                    position = ending + len("-->")
                    self.layout.comments.append(Span(opened, position))
                    opened = None
                elif found := _HTML.search(source, position, end):
                    span = Span(*found.span())
                    if found["comment"]:
                        opened = position = span.start
                        continue
                    if found["hidden"]:
                        self.layout.comments.append(span)
                    else:
                        self._tag(found)
                    position = span.end
                else:
                    break
        if opened is not None:
            self.layout.comments.append(Span(opened, len(self.source)))
            self.layout.closers.append("<!-- -->")

    def _without_quote_marks(self) -> str:
        """The source with spaces for the `>` of quotes, which would otherwise end a tag."""
        parts = runs(self.source, mask(len(self.source), self.layout.quotes))
        return "".join(_blank_quote_marks(part) if quoted else part for part, quoted in parts)

    def _tag(self, found: re.Match[str]) -> None:
        self.layout.tags.append(Tag(Span(*found.span()), found["name"].lower(), found[0][1] == "/"))
        for attribute in _ATTRIBUTE.finditer(found.string, *found.span("attributes")):
            if not _SHOWN_ATTRIBUTE.fullmatch(attribute[0]):
                self.layout.hidden.append(Span(*attribute.span()))
        if found["unclosed"]:  # A value that is never closed swallows the rest of the page.
            self.layout.hidden.append(Span(found.start("unclosed"), len(self.source)))

    def _read_footnotes(self) -> None:
        """GitHub leaves out a footnote that nothing refers to."""
        if "[^" not in self.source:
            return
        cited = set(re.findall(r"\[\^[^\[\]\s]++\](?!:)", self.source.lower()))
        for span in self.layout.text:
            notes = list(_FOOTNOTE.finditer(self.source, *span))
            for note, following in zip_longest(notes, notes[1:]):
                if note[1].lower() not in cited:
                    end = following.start() if following else span.end
                    self.layout.hidden.append(Span(note.start(1), end))


def _blank_quote_marks(text: str) -> str:
    return _QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), text)


def _closer(last: Token) -> str | None:
    """Returns the text that would close the last block, unless a list or quote closes it."""
    if last.type == "fence" and last.map:
        inside = len(last.content.removesuffix("\n").split("\n")) if last.content else 0
        return last.markup if last.map[1] - last.map[0] < inside + 2 else None
    if last.type == "html_block" and (opening := _ENDLESS_HTML.match(last.content)):
        name = opening[1].lower()
        ending = f"</{name}>" if name.isalpha() else {"?": "?>", "![cdata[": "]]>"}.get(name, ">")
        return None if ending in last.content.lower() else ending
    return None
