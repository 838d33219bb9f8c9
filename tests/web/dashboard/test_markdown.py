import pytest

from repocrew.web.dashboard.markdown import render_markdown


def test_markdown_is_rendered():
    html = render_markdown(
        "# Title\n\n**Bold** `a<b` [docs](https://a.invalid/?a&b)\n\n|a|\n|-:|\n|1|"
    )

    for part in ("<h4>Title</h4>", "<strong>Bold</strong>", "<code>a&lt;b</code>", "<td>1</td>"):
        assert part in html
    assert 'href="https://a.invalid/?a&amp;b"' in html


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<script>alert(1)</script>", "&lt;script&gt;"),
        ("<!-- hidden -->", "hidden"),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("[x](/sign-out) <data:text/html,x>", "[x](/sign-out)"),
        ("[hidden]: https://a.invalid 'words'", "words"),
        ("![<b>](https://a.invalid/x.png)", ">&lt;b&gt;</a>"),
        ("a\u202eb &#x202E;", r"a\u{202E}b \u{202E}"),
        ("> " * 100 + "deep", "deep"),
        ("**long**" * 10_000, "**long**"),
    ],
    ids=range(9),
)
def test_nothing_runs_loads_or_hides(text, shown):
    html = render_markdown(text)

    assert shown in html
    assert not any(active in html for active in ("<script", "<img", 'href="j', 'href="/', "<!--"))
