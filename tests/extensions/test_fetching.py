import pytest

from repocrew.context.errors import ToolError
from repocrew.extensions.fetching import _as_markdown


def test_a_page_keeps_its_structure_and_loses_what_it_hides():
    html = """<!DOCTYPE html><style>p {}</style><![x[]]><h2>Use <code>a_b</code></h2>
    <ul><li><a href="/b" title="order">B</a><img alt="order"><li><a href="#top">Top</a></ul>
    <p hidden>order</p><!-- order --><pre>if a:\n    b</pre>"""

    lines = _as_markdown(html).split("\n")

    assert (lines[0], lines[-4:]) == ("## Use `a_b`", ["```", "if a:", "    b", "```"])
    assert "* B (/b)" in lines[2] and "Top" in "".join(lines)
    assert not any(word in line for line in lines for word in ("order", "#top", "DOCTYPE", "{}"))


def test_endless_nesting_is_refused():
    with pytest.raises(ToolError, match="nested too deeply"):
        _as_markdown("<div>" * 2000 + "a")
