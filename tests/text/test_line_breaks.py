import pytest

from repocrew.text.line_breaks import with_line_breaks


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"## Summary\n\n- one\n- two", "## Summary\n\n- one\n- two"),
        (r"First line.\nSecond line.", "First line.\nSecond line."),
        (r"Done.\nall tests pass", "Done.\nall tests pass"),
        (r"完成。\n请查看", "完成。\n请查看"),
        (r"1. one\n2. two", "1. one\n2. two"),
        (r"one\r\ntwo\r\nthree" + "\n", "one\ntwo\nthree\n"),
        (r"It's `a\nb`.\n\nIt's C:\new\name.", "It's `a\\nb`.\n\nIt's C:\\new\\name."),
        (r'Try:\n\n```py\nprint("a\n")\n```', 'Try:\n\n```py\nprint("a\\n")\n```'),
    ],
)
def test_escaped_line_breaks_are_mended(written, meant):
    assert with_line_breaks(written) == meant


@pytest.mark.parametrize(
    "text",
    [
        r"Join with `\n\n`, not ``a\n\nB``.",
        r"Lines end in \n or \r\n, and never in \n\r.",
        r"It prints one\ntwo on one line.",
        r"Paragraphs are split at \n\n here.",
        r'Call printf("a\n\nB") or split(' + r"'\n\n').",
        r"See C:\new\notes, .\node\npm and src\new\name.py.",
        "A real break\nkeeps a\\n\\nB as it is.",
    ],
)
def test_text_about_the_sequence_is_left_alone(text):
    assert with_line_breaks(text) == text
