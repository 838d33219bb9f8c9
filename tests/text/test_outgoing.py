import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from repocrew.text import outgoing
from repocrew.text.outgoing import clip, clip_middle, code_span, fenced, table_cell

MARKDOWN = MarkdownIt("commonmark").enable("table")
PIECES = [
    *("@stranger", "&#64;stranger", "![a](//outside.test/a)", "![r]", "[r]: //outside.test/r"),
    *('<img src="//outside.test/i">', "<!-- repocrew:x -->", "<!--", "-->", "<div>", "<pre>"),
    *("`", "``", "```", "~~~", "\n", "\n", "\n\n", "\r\n", "> ", "- ", "    ", " ", "\\", "|"),
    *("|-|\n", "[", "]", "(", ")", "!", "a"),
]
documents = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


class Page(HTMLParser):
    """What a browser makes of the rendered Markdown."""

    def __init__(self, markdown):
        super().__init__()
        self.mentions, self.images, self.in_code = [], [], False
        self.feed(MARKDOWN.render(markdown))

    def handle_starttag(self, tag, attributes):
        self.in_code |= tag == "code"
        if tag in ("img", "source", "video"):
            self.images += [value for name, value in attributes if name in ("src", "srcset")]

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        if not self.in_code:
            self.mentions += re.findall(r"(?<![a-zA-Z0-9])@([\w/-]+)", data)


def defuse(text):
    return outgoing.defuse(text, known={"Maintainer"}, own_hosts={"github.com"})


@pytest.mark.parametrize(
    "text",
    [
        "Thanks, @maintainer. Ask _@MAINTAINER_ or ops@example.com.",
        "`@stranger` and ``![a](https://outside.test/a)``",
        "```py\r\n@decorator\r\n<img src='https://outside.test'>\r\n```\r\n",
        "- item\n\n  ```\n  @decorator\n  ```",
        "See https://example.com/package/@scope/name and [this](https://example.com/@a).",
        "![ours](https://github.com/a.png) [![relative](docs/a.png)](docs)",
        '<img src="https://github.com/a.png" width="10">',
        "<details><summary>More</summary>\n\ntext\n\n</details>",
        "```\n```",
    ],
)
def test_harmless_text_is_unchanged(text):
    assert defuse(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "@stranger",
        "@maintainer-two",
        "@maintainer/team",
        "@maintainer\\-two",
        "@maintainer&#45;two",
        "\\@stranger",
        "&#64;stranger &#x40;stranger &commat;stranger @&#115;tranger",
        "<div>`@stranger`</div>",
        "<div>\nhttps://example.com/@stranger</div>",
        "| a | b | c |\n|-|-|-|\n| ` | @stranger | ` |",
        '[a](b "`") @stranger `',
        "[" * 9 + "@stranger",
    ],
)
def test_nobody_else_is_notified(text):
    assert Page(text).mentions
    assert Page(defuse(text)).mentions == []


@pytest.mark.parametrize(
    "text",
    [
        "![a](https://outside.test/a?secret=1)",
        "![a][r]\n\n[r]: https://outside.test/a",
        "[![a](//outside.test/a)](https://github.com)",
        "![![a](https://outside.test/a)](https://outside.test/b)",
        "![a](https://github.com@outside.test/a)",
        "![a](https://github.com.outside.test/a)",
        "![a](https:outside.test/a)",
        "![[[[[[a]]]]]](https://outside.test/a)",
        "<IMG\nSRC=https://outside.test/a>",
        '<img src="https://github.com/a" srcset="https://outside.test/a">',
        '<img alt=" src=" src="https://outside.test/a">',
        '<picture><source srcset="https://outside.test/a"></picture>',
        '<video src="https://outside.test/a"></video>',
    ],
)
def test_outside_images_become_text(text):
    assert Page(text).images
    assert Page(defuse(text)).images == []


def test_an_edit_that_turns_code_into_prose_exposes_nothing():
    assert Page(defuse("<img src=//outside.test>\n```\n\n```\n@stranger\n```")).mentions == []


def test_text_too_intricate_to_read_is_shown_as_code():
    text = "- " * 40 + "a\n\n@stranger ![a](//outside.test)"
    assert defuse(text) == fenced(text)


def test_an_image_still_says_what_it_was():
    assert defuse("![chart](https://outside.test/a)") == "Image: chart (https://outside.test/a)"


def test_markers_are_escaped_in_code_too():
    assert defuse("<!-- repocrew:a -->\n\n`<!--repocrew:b -->`") == (
        "<\\!-- repocrew:a -->\n\n`<\\!--repocrew:b -->`"
    )


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("````py\ncode\n```", "\n````"),
        ("~~~", "\n~~~"),
        ("<!-- open", "\n<!-- -->"),
        ("<pre>\ntext", "\n</pre>"),
        ("<details>\n\ntext", "\n\n</details>"),
        ("- ```\n  ends with its list item", ""),
    ],
)
def test_what_is_left_open_is_closed(text, added):
    assert defuse(text) == text + added


@settings(max_examples=400)
@given(documents)
def test_any_text_comes_out_inert_and_closed(text):
    defused = defuse(text)
    page = Page(defused)
    assert page.mentions == []
    assert not [url for url in page.images if url.startswith("//")]
    assert "<!-- repocrew:" not in defused
    assert MARKDOWN.render(defused + "\n\n# End").endswith("<h1>End</h1>\n")


def test_clipping_says_so_and_closes_the_fence():
    clipped = clip("```\n" + "line\n" * 14_000, 65_536)
    assert 60_000 < len(clipped) <= 65_536
    assert re.search(r"</pre>\n<p><em>\(Clipped", MARKDOWN.render(clipped))


@pytest.mark.parametrize("limit", range(0, 120, 3))
def test_clipping_makes_no_new_mention(limit):
    clipped = clip("`@stranger is code` and @maintainer " * 10, limit)
    assert len(clipped) <= limit
    assert set(Page(clipped).mentions) <= {"maintainer"}


def test_text_that_fits_is_not_clipped():
    assert clip("abc", 3) == clip_middle("abc", 3) == "abc"


@given(st.integers(0, 500))
def test_the_middle_is_clipped_between_characters(max_bytes):
    clipped = clip_middle("start" + "日" * 200 + "end", max_bytes)
    assert len(clipped.encode()) <= max_bytes
    if max_bytes > 50:
        head, missing, tail = re.split(r"\n\[\.\.\. (\d+) bytes clipped \.\.\.\]\n", clipped)
        assert head.startswith("start") and tail.endswith("end")
        assert len((head + tail).encode()) + int(missing) == 608


@given(documents.filter(lambda text: "\r" not in text))
def test_text_cannot_leave_its_fence_or_span(text):
    (fence,) = MARKDOWN.parse(fenced(text + "\n", "py`\n"))
    assert (fence.content, fence.info) == (text + "\n", "py")
    if text.strip():
        (span,) = MARKDOWN.parseInline(code_span(text))[0].children
        assert (span.type, span.content) == ("code_inline", text.replace("\n", " "))


@given(documents)
def test_text_cannot_leave_its_cell(text):
    tokens = MARKDOWN.parse(f"|a|b|\n|-|-|\n| {table_cell(text)} | last |")
    assert [token.content for token in tokens if token.type == "inline"][3:] == ["last"]
