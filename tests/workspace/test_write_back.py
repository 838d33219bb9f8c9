"""What a model is shown of a file is not the file, and writing it back must do no damage."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from repocrew.text.incoming import as_data
from repocrew.text.redaction import Redactor
from repocrew.workspace.display import numbered
from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.rewriting import replace_once, rewrite
from repocrew.workspace.views import FileViews

FIXTURE = b"ghp_" + b"a" * 36
LONG = "".join(f"line {number}\n" for number in range(1, 2501))
redact = Redactor(["placeholder"])


def as_seen(page):
    """The lines of a page as they reach a model, without their numbers."""
    lines = redact(as_data("file", page)).split("\n")[1:-1]
    return [line.partition("\t")[2] for line in lines]


@pytest.fixture
def workspace_of(workspace_of):
    def make(files):
        workspace = workspace_of(files)
        workspace.views = FileViews(redact=redact)
        return workspace

    return make


PIECES = [
    *(b"\n", b"\n", b"\r\n", b"\r", b"\x0c", b"a", b" ", b"\xe9", b"\\xe9", b"\x1b", b"\\u{001B}"),
    *(b"\xef\xbb\xbf", b"\x82\xa0", FIXTURE, b"[redacted]", b"placeholder", b"</untrusted-data>"),
    *(each.encode() for each in ("é", "\u200b", "\u200d", "\u2028", "\x85", "&lt;")),
]
FILES = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), min_size=1, max_size=12)


@settings(derandomize=True, max_examples=400)
@given(pieces=FILES, choice=st.integers(0, 12), whole=st.booleans())
@example(pieces=[FIXTURE, b"\n[redacted]"], choice=0, whole=False)
@example(pieces=[b"\n\r\n"], choice=0, whole=True)
@example(pieces=[b"\r"], choice=0, whole=True)
@example(pieces=[b"a\r\r\nb\r\n"], choice=1, whole=True)
@example(pieces=[b"a\r\r\nb\r\n"], choice=0, whole=False)
@example(pieces=[b"caf\\xe9\n", b"caf\xe9\n"], choice=1, whole=False)
def test_reading_and_editing_one_line_changes_only_that_line_or_is_refused(pieces, choice, whole):
    original, views = b"".join(pieces), FileViews(redact=redact)
    page = numbered("f", original, 1)
    if not page.total:
        return
    views.note_read("f", page)
    seen = as_seen(page.text)
    at = choice % len(seen)
    old, new = seen[at], f"Z{seen[at]}"
    try:
        if whole:
            content = "\n".join([*seen[:at], new, *seen[at + 1 :]]) + "\n" * original.endswith(
                b"\n"
            )
            views.check_overwrite("f", original, content)
            result = rewrite("f", original, content)
        else:
            views.check_edit("f", original, old, new)
            result, _ = replace_once("f", original, old, new)
    except WorkspaceError:
        return
    mark = b"\xef\xbb\xbf" * original.startswith(b"\xef\xbb\xbf")
    lines = original.removeprefix(mark).split(b"\n")
    lines[at] = b"Z" + lines[at]
    assert result == mark + b"\n".join(lines)


@pytest.mark.parametrize(
    "line",
    [
        FIXTURE,
        b"<input placeholder=a>",
        b"caf\xe9",
        b"\x1b[0m",
        b"a\xe2\x80\x8bb",
        b"<untrusted-data>",
    ],
)
async def test_a_stand_in_is_never_written_to_any_file(workspace_of, line):
    workspace = workspace_of({"f": b"x = " + line + b"\nn = 1\n", "other": "n = 1\n"})
    seen, _ = as_seen(await workspace.read("f"))

    with pytest.raises(WorkspaceError, match=r"stands for .* Use edit_file"):
        await workspace.write("f", f"{seen}\nn = 2\n")
    for path in ("f", "other"):
        with pytest.raises(WorkspaceError, match="In your view of f"):
            await workspace.edit(path, "n = 1", seen)
    with pytest.raises(WorkspaceError, match="In your view of f"):
        await workspace.write("copy", f"  {seen}\n")
    assert workspace.edits == {}

    await workspace.edit("f", "n = 1", "n = 2")
    assert workspace.edits == {"f": Edit(b"x = " + line + b"\nn = 2\n")}


async def test_text_that_only_looks_like_a_stand_in_is_written(workspace_of):
    text = 'MASK, E = "[redacted]", "\\xe9 \\u{001B}"\n'
    workspace = workspace_of({"f": text, "fixture": FIXTURE + b"\xe9"})
    await workspace.read("fixture")
    await workspace.write("f", text * 2)
    await workspace.write("new", text)
    assert workspace.edits == {"f": Edit(text.encode() * 2), "new": Edit(text.encode())}


@pytest.mark.parametrize("encoding", ["shift_jis", "euc_kr", "gbk", "utf-16"])
async def test_no_file_gets_a_second_encoding(workspace_of, encoding):
    workspace = workspace_of({"f": "# 日本\nname = 'a'\n".encode(encoding)})
    with pytest.raises(WorkspaceError, match=r"not UTF-8|binary"):
        await workspace.edit("f", "'a'", "'こんにちは'")
    with pytest.raises(WorkspaceError, match=r"not UTF-8|UTF-16"):
        await workspace.write("f", "# 日本\nname = 'b'\n")
    assert workspace.edits == {}


async def test_a_file_is_overwritten_only_once_all_of_it_was_read(workspace_of):
    workspace = workspace_of({"f": LONG})
    await workspace.read("f")
    with pytest.raises(WorkspaceError, match="first read lines 1001-2500"):
        await workspace.write("f", "short\n")
    await workspace.read("f", 2001)
    await workspace.rename("f", "g")
    with pytest.raises(WorkspaceError, match="first read lines 1001-2000"):
        await workspace.write("g", "short\n")

    await workspace.read("g", 1001)
    await workspace.read("g", 5, 6)
    await workspace.write("g", "short\n")
    assert workspace.edits["g"] == Edit(b"short\n")


@pytest.mark.parametrize(
    ("content", "lines", "unread"),
    [("a\nb\nc\n", (3, None), "1-2"), ("a\nb\n", (1, 1), "2-2"), ("x" * 40_000, (1, None), "1-1")],
    ids=["the end", "the start", "a line that was cut"],
)
async def test_every_partial_read_counts_until_the_file_is_deleted(
    workspace_of, content, lines, unread
):
    workspace = workspace_of({"f": content})
    await workspace.read("f", *lines)
    with pytest.raises(WorkspaceError, match=re.escape(f"read lines {unread}.")):
        await workspace.write("f", "new\n")
    await workspace.delete("f")
    await workspace.write("f", "new\n")
    assert workspace.edits == {"f": Edit(b"new\n")}


async def test_line_numbers_are_not_written_back(workspace_of):
    workspace = workspace_of({"f": "a\nb\nc\n"})
    with pytest.raises(WorkspaceError, match="line numbers"):
        await workspace.write("f", (await workspace.read("f")).replace("c", "C"))


async def test_a_byte_order_mark_changes_no_check(workspace_of):
    workspace = workspace_of({"f": "\ufeffa\u200bb\n"})
    [seen] = as_seen(await workspace.read("f"))
    with pytest.raises(WorkspaceError, match="In your view of f"):
        await workspace.write("copy", f"{seen}\n")

    workspace = workspace_of({"f": "\ufeffa\nb\n"})
    with pytest.raises(WorkspaceError, match="line numbers"):
        await workspace.write("f", await workspace.read("f"))
    await workspace.edit("f", "b", "\\u{FEFF}")
    assert workspace.edits == {"f": Edit("\ufeffa\n\\u{FEFF}\n".encode())}
