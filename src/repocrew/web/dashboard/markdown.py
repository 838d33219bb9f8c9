"""Renders a model's Markdown as HTML that can run nothing and load nothing."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape

from repocrew.text.incoming import visible_code
from repocrew.text.layout import layout_of

# GitHub takes no longer comment. Longer text, like text that is slow to parse, stays plain.
MAX_CHARACTERS = 65_536
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)


@lru_cache(maxsize=256)  # A live session's page is rendered again after each step.
def render_markdown(text: str) -> Markup:
    if len(text) > MAX_CHARACTERS or layout_of(text).unread:
        return Markup('<p class="prose">{}</p>').format(visible_code(text))
    # An entity can spell an invisible character, so those are escaped after rendering.
    return Markup(f'<div class="markdown">{visible_code(_parser().render(text))}</div>')


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_WEB_ADDRESS.match(url))


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], idx: int, _: OptionsDict, env: EnvType) -> str:
        return _link_to(tokens[idx].attrs["href"])

    def image(self, tokens: Sequence[Token], idx: int, _: OptionsDict, env: EnvType) -> str:
        """A page loads nothing from other hosts, so an image becomes a link."""
        image = tokens[idx]
        return f"{_link_to(image.attrs['src'])}{escape(image.content or 'image')}</a>"

    def renderToken(
        self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType
    ) -> str:
        token = tokens[idx]
        # The Content-Security-Policy forbids the inline style that aligns a table's cell.
        token.attrs.pop("style", None)
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # It must not pose as a heading of the page.
        return super().renderToken(tokens, idx, options, env)


def _link_to(url: object) -> str:
    return f'<a href="{escape(url)}" title="{escape(url)}" rel="nofollow noreferrer">'


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "breaks": True, "maxNesting": 32}
    parser = _Parser("commonmark", options, renderer_cls=_Renderer)
    # A link's definition would vanish from the page, so it is left as text.
    return parser.enable(["table", "strikethrough"]).disable("reference")
