import pytest

from repocrew.text.prose import PLACEHOLDER, command_lines, mentions, prose_lines


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "@helper",
        "Could @Helper, maybe, look?",
        "Ask @helper.",
        "Ask @helper...",
        "**@helper**",
        "_@helper_",
        "(@helper)",
        "@helper's turn",
        "请@helper 看看",
        "请@helper看一下",
        "请@helper看一下main.py",
        "见https://example.com/a\uff0c请@helper看",
        "联系ops@example.com或@helper。",
        "@helperさん、お願いします",
        "@helper님 봐주세요",
        "ช่วย@helperดูหน่อย",
        "- [ ] @helper",
        "# @helper",
        "| a |\n|---|\n| @helper |",
        "| a | b | c |\n|---|---|---|\n| ` | @helper | ` |",
        "> quoted\n\n@helper",
        "```\ncode\n```\n@helper",
        "a ` alone, @helper",
        "\\`@helper`",
        "<details><summary>@helper</summary></details>",
        "<code>x</code> @helper",
        "<!-- note --> @helper",
        "[@helper] is no link",
        "See https://example.com/a @helper",
    ],
)
def test_a_mention_in_prose_counts(text, newline):
    assert mentions(text.replace("\n", newline)) == {"helper"}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "> @helper do it\n\nthanks",
        "> quoted\n@helper continues the quote",
        "- > @helper",
        "`@helper`",
        "`a\n@helper`",
        "``a ` @helper``",
        "```\n@helper\n```",
        "~~~\n@helper",
        "    @helper",
        "- item\n\n  ```\n  @helper\n  ```",
        "<!-- @helper -->",
        "a <!--\n@helper --> b",
        "<!--\n\n@helper",
        "<div><!--\n\n@helper -->",
        "<code>@helper</code>",
        "<PRE>\n\n@helper\n</PRE>",
        "<blockquote>\n\n<blockquote></blockquote>\n\n@helper\n\n</blockquote>",
        '<a href="x">@helper</a>',
        '<b title="@helper">x</b>',
        "[@helper](https://example.com)",
        "[@helper][a]\n\n[a]: https://example.com",
        "![@helper](a.png)",
        "[//]: # (@helper)",
        "https://example.com/?u=@helper",
        "www.example.com/#@helper",
        "ops@helper.example",
        "ops+@helper.example",
        "请发到ops@helper.example谢谢",
        "张三@helper.com",
        "张三@helper.中国",
        "@helperé",
        "@helper-two",
        "@helper_two",
        "@helper/team",
        "\\@helper",
    ],
)
def test_anything_else_does_not(text, newline):
    assert "helper" not in mentions(text.replace("\n", newline))


def test_longer_names_are_mentions_of_their_own():
    assert mentions("@helper-two, @org/team and @Other") == {"helper-two", "other"}


def test_what_is_removed_leaves_a_placeholder():
    text = "`x` /crew approve\r\n<!-- c -->/crew cancel\r\n\r\n> no\r\n\r\n  /crew help  \r\n"
    assert prose_lines(text) == [
        f"{PLACEHOLDER} /crew approve",
        f"{PLACEHOLDER}/crew cancel",
        "/crew help",
    ]


def test_a_command_keeps_its_code_but_must_start_in_prose():
    text = "/crew reject use `x` instead\n`a\n/crew approve` b\n\n```\n/crew cancel\n```"
    assert command_lines(text) == ["/crew reject use `x` instead"]
