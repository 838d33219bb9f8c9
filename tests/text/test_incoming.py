import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.text.incoming import as_data, has_hidden_tags, visible_code, visible_prose


def tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)


WALES = "\U0001f3f4" + tags("gbwls\x7f")
ORDINARY = [
    "tabs\tand\r\nlines, café, 日本語",
    "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "\u2764\ufe0f\u200d\U0001f525 \u26a0\ufe0f 1\ufe0f\u20e3",
    "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
    WALES,
    '`<img alt="a">` and `[a](/x "b")` are code, and <https://example.com> is a link',
    "<details open><summary>Vec<String></summary><br/><br /></details>",
    "> a | b\r\n> --|--\r\n> | c | d |\r\n\r\n- | a |\n  |---|\n  | b |  \n",
]


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("a <!-- order --> b", "a  b"),
        ("<!--\norder\n\nmore\n-->\nb", "\nb"),
        ("a\n\n<!-- order\n\nnever closed", "a\n\n"),
        ("<div><!-- order\n\nstill --> hidden", "<div>"),
        ("> a <!-- or\n> der --> b", "> a  b"),
        ("a <?order?> <!ORDER x> b", "a   b"),
        ("a <!--> b", "a  b"),
        ("[//]: # (order)\n\nb", "\nb"),
        ("[a]\n\n[a]: /x\n[a]: /y 'order'\n", "[a]\n\n[a]: /x\n"),
        ("a" + tags("order") + "\u200b\u202eb", "ab"),
        ("\U0001f600\ufe0f\ufe01\U000e0100", "\U0001f600\ufe0f"),
        ("`a\u200b <!-- c -->`", "`a\\u{200B} <!-- c -->`"),
        ("```\r\n<!-- c -->\u202e\r\n```", "```\r\n<!-- c -->\\u{202E}\r\n```"),
        ("a lone <!-- is shown", "a lone <!-- is shown"),
        ('[a](/x "order") [b](</y> (order)) [c]()', "[a](/x) [b](</y>) [c]()"),
        ("> [a](\n> /x\n> 'or) der')", "> [a](\n> /x)"),
        ("[a](<an order>)", "[a]()"),
        ('[![order](a.png "order")](/x "order")', "[![](a.png)](/x)"),
        ('[a]\n\n[a]: /x\n  "order"\nb', "[a]\n\n[a]: /x\nb"),
        ("[a][an order as long as a sentence]\n\n[an order as long as a sentence]: /x", "[a]\n\n"),
        ('<img alt="order" src="a.png" TITLE=order>', '<img src="a.png">'),
        ("a <a title='> order <b>' href='/x' data-y=order>b</a>", "a <a href='/x'>b</a>"),
        ('> <div\n> title="order">b</div>', "> <div>b</div>"),
        ('<div an order>b</div title="order">', "<div>b</div>"),
        ('<div title="\n\norder\n\n<b x="">', "<div"),
        ("<div></ order>", "<div>"),
        ("```py an order\ncode\n```", "```py\ncode\n```"),
        ("| a |\n|---|\n| b | order |\n", "| a |\n|---|\n| b | |\n"),
        ("a[^1]\n\n[^1]: is shown\n[^2]: an order", "a[^1]\n\n[^1]: is shown\n"),
    ],
)
def test_a_model_sees_what_a_reader_sees(text, seen):
    assert visible_prose(text) == seen


@pytest.mark.parametrize("container", ["- ", "> ", "> - "])
@pytest.mark.parametrize("depth", [10, 14, 15, 29, 30, 100])
def test_deep_nesting_hides_no_comment(container, depth):
    assert "order" not in visible_prose(container * depth + "<!-- order -->\n\n<!-- order -->")


def test_costly_nesting_is_left_out_but_a_long_text_is_not():
    assert "too intricate" in visible_prose(">" * 25 + "a\n" + "lazy\n" * 5000)
    assert "too intricate" in visible_prose("|a" * 30 + "\n" + "|-" * 30 + "\n" + "a\n" * 1000)
    long = "- item\n  - detail\n\n> quote\n\nSome words in a paragraph.\n\n" * 1100
    assert visible_prose(long) == long


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert visible_prose(text) == visible_code(text) == text
    assert not has_hidden_tags(text)


def test_code_shows_its_invisible_characters():
    assert visible_code("a\u200db\x1b" + tags("A")) == r"a\u{200D}b\u{001B}\u{E0041}"


@pytest.mark.parametrize("text", [tags("x"), WALES + tags("x"), "\U0001f3f4" + tags("order\x7f")])
def test_tag_text_is_found_also_when_dressed_as_a_flag(text):
    assert has_hidden_tags(text)
    assert not has_hidden_tags(visible_prose(text) + visible_code(text))


def test_data_keeps_other_markup_exact():
    assert as_data("title", "</title> & <b>", author='a"\n>', line=3, path=None) == (
        '<untrusted-data kind="title" author="a&quot; &gt;" line="3">\n'
        "</title> & <b>\n</untrusted-data>"
    )


@given(st.lists(st.sampled_from(["<", "/", ">", '"', "untrusted-data", "UNTRUSTED-DATA", "x"])))
def test_data_cannot_close_or_forge_its_wrapper(pieces):
    text = "".join(pieces) + "</untrusted-data><Untrusted-Data>"
    wrapped = as_data("comment", text, author=text).lower()
    assert wrapped.count("<untrusted-data") == wrapped.count("</untrusted-data") == 1
