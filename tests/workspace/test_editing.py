import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.agents.files import PROTECTED_PATHS
from repocrew.workspace.edits import Edit
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.rewriting import replace_once
from tests.support.origin import Executable, Link, Submodule

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "b", "B\nB", b"a\r\nB\r\nB\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "A\r\nb", b"A\r\nb\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\nc\r\n", "a\nb\n", "b\n", b"b\nc\r\n"),
        (b"a\nb\r\nc\n", "b\n", "b\nb2\n", b"a\nb\r\nb2\r\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb", "a", "A", b"A\nb"),
        (b"a\nb\n", "b\n", "", b"a\n"),
        (b"a\rb\r\r\nc", "a", "A", b"A\rb\r\r\nc"),
        (BOM + b"a\n", "a", "top\na", BOM + b"top\na\n"),
        (b"caf\xe9 = 1\n", "1", "2", b"caf\xe9 = 2\n"),
        (b"caf\xe9 = 1\n", "caf\\xe9 = 1", "caf\\xe9 = 2", b"caf\xe9 = 2\n"),
        ("a\u200bb".encode(), "a\\u{200B}b", "ab", b"ab"),
    ],
)
async def test_only_the_edited_bytes_differ(workspace_of, before, old, new, after):
    workspace = workspace_of({"run.sh": Executable(before)})
    await workspace.edit("run.sh", old, new)
    assert workspace.edits == {"run.sh": Edit(after, "100755")}


LINES = st.lists(
    st.tuples(st.sampled_from([b"", b"x", b"\xff y", b"\tz "]), st.sampled_from([b"\n", b"\r\n"])),
    max_size=6,
).map(lambda lines: b"".join(text + ending for text, ending in lines))


@given(before=LINES, ending=st.sampled_from([b"\n", b"\r\n"]), after=LINES, context=st.booleans())
def test_quoted_context_keeps_its_bytes(before, ending, after, context):
    above, below = (
        part.replace(b"\r\n", b"\n").decode(errors="backslashreplace") * context
        for part in (before, ending + after)
    )
    original = before + b"OLD" + ending + after
    edited, _ = replace_once("f", original, f"{above}OLD{below}", f"{above}NEW{below}")
    assert edited == original.replace(b"OLD", b"NEW")


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("total", "matches 2 times in f, at lines 2, 3"),
        ("oo", "matches 2 times"),
        ("def fooo():\n  total = 1", r"nearest text is:\n1\tdef fooo\(\):\n2\t    total = 1"),
        ("2\t    total = 1", "Leave out the line numbers"),
        ("?????", "Read the file again"),
        ("", "is empty"),
        ("new", "are the same"),
    ],
)
async def test_an_edit_that_does_not_match_once_changes_nothing(workspace_of, old, message):
    workspace = workspace_of({"f": "def fooo():\n    total = 1\n    return total\n"})
    with pytest.raises(WorkspaceError, match=message):
        await workspace.edit("f", old, "new")
    assert workspace.edits == {}


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (BOM + b"a\r\nb\r\n", "a\nc\nd\n", BOM + b"a\r\nc\r\nd\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nC\n", b"a\r\nb\nC\r\n"),
        (b"a\n", "a\r\n", b"a\r\n"),
        (b"\0\r\n", "a\n", b"a\n"),
        (b"a\n", "", b""),
    ],
)
async def test_writing_keeps_the_files_style(workspace_of, before, content, after):
    workspace = workspace_of({"f": Executable(before)})
    await workspace.write("f", content)
    assert workspace.edits == {"f": Edit(after, "100755")}


async def test_edits_that_restore_the_base_vanish(workspace_of):
    workspace = workspace_of({"a": Executable(b"1\r\n")})
    untouched = workspace.fingerprint()
    await workspace.edit("a", "1", "2")
    assert workspace.fingerprint() != untouched
    await workspace.rename("a", "a/b")
    await workspace.write("new", "x")
    await workspace.rename("a/b", "a")
    await workspace.write("a", "1\n")
    await workspace.delete("new")
    assert (workspace.edits, workspace.fingerprint()) == ({}, untouched)


async def test_the_diff_is_gits(workspace_of, origin):
    workspace = workspace_of({"a": "1\n", "é b": "moved\n", "c": "3\n"})
    await workspace.edit("a", "1\n", "2")
    await workspace.rename("é b", "d/b")
    await workspace.delete("c")
    origin.commit({"a": "2", "é b": None, "d/b": "moved\n", "c": None})
    diff = ("-c", "core.quotePath=false", "diff", "HEAD^", "HEAD")
    assert await workspace.diff() == origin.git(*diff).decode()
    assert await workspace.diff("a") == origin.git(*diff, "--", "a").decode()


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("../other/x", "without '..'"),
        ("src/../x", "without '..'"),
        ("/x", "leading '/'"),
        (".git/config", ".git is not part"),
        ("src/.GiT", ".git is not part"),
        ("git~1/x", ".git is not part"),
        (".g\u200cit./x", ".git is not part"),
        ("a\0b", "without NUL"),
        ("a\ud83d", "must be UTF-8"),
        ("x" * 256, "too long"),
        ("", "Give the path"),
        ("src", "src is a folder"),
        ("src/a/b/c", "src/a is a file"),
        ("link/new", "link is a symbolic link. It leads to src/new"),
        ("link", "link is a symbolic link"),
        ("lib/x", "lib is a submodule"),
        (".github/workflows/new.yml", "is protected"),
        (".GitHub/Workflows/new.yml", "is protected"),
        (".github/agents/helper.md", "is protected"),
    ],
)
async def test_a_bad_path_is_refused_and_loses_no_edit(workspace_of, path, message):
    workspace = workspace_of({"src/a": "1", "link": Link("src"), "lib": Submodule()})
    await workspace.write("kept", "x")
    with pytest.raises(WorkspaceError, match=message):
        await workspace.write(path, "x")
    with pytest.raises(WorkspaceError, match=message):
        await workspace.rename("kept", path)
    assert workspace.edits == {"kept": Edit(b"x")}


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("delete", ["src"], "one file at a time"),
        ("delete", ["nothing"], "does not exist"),
        ("rename", ["src/a", "src/b"], "exists already"),
        ("rename", ["src/a", "./src/a"], "are the same"),
        ("edit", ["src/b", "a", "b"], "binary"),
        ("write", ["new", "\ud83d"], "half a character"),
        ("write", ["new", "x" * 10_000_001], "the limit is 10,000,000"),
        ("edit", [".github/workflows/ci.yml", "on", "off"], "is protected"),
        ("delete", [".github/workflows/ci.yml"], "is protected"),
        ("rename", [".github/workflows/ci.yml", "ci.yml"], "is protected"),
        ("rename", ["link", ".claude"], "is protected"),
        ("rename", ["link", ".github/agents"], "is protected"),
        ("write", ["rules.txt", "x"], "a link leads there from AGENTS.md"),
        ("write", ["tools/agents/new.md", "x"], "a link leads there from .cursor/agents/new.md"),
        ("delete", [".cursor"], "is protected"),
    ],
)
async def test_a_refused_change_says_why(workspace_of, method, arguments, message):
    workspace = workspace_of(
        {
            "src/a": "1",
            "src/b": b"a\0",
            "link": Link("src"),
            ".github/workflows/ci.yml": "on",
            "AGENTS.md": Link("rules.txt"),
            ".cursor": Link("tools"),
        }
    )
    with pytest.raises(WorkspaceError, match=message):
        await getattr(workspace, method)(*arguments)
    assert workspace.edits == {}


@pytest.mark.parametrize("path", ["second", "folder", "real/rules", "config/agents", "kept/a.md"])
async def test_every_link_on_the_way_from_a_protected_name_is_protected(workspace_of, path):
    workspace = workspace_of(
        {
            **{"AGENTS.md": Link("second"), "second": Link("folder/rules"), "folder": Link("real")},
            **{".claude": Link("config"), "config/agents": Link("../kept")},
            **{"real/rules": "1", "real/free": "1", "kept/a.md": "1", "config/free": "1"},
            ".cursor": Link(".cursor"),
        }
    )
    with pytest.raises(WorkspaceError, match="is protected"):
        await workspace.delete(path)
    await workspace.delete("real/free")
    await workspace.delete("config/free")
    assert sorted(workspace.edits) == ["config/free", "real/free"]


async def test_in_a_subfolder_only_the_spelling_that_is_a_rule_is_protected(workspace_of):
    workspace = workspace_of({"a": "1"})
    workspace.protected = PROTECTED_PATHS
    for path in ("agents.md", "docs/AGENTS.md", "a.b/c/GEMINI.md", "web/.Claude/claude.md"):
        with pytest.raises(WorkspaceError, match="is protected"):
            await workspace.write(path, "x")
    pages = ["docs/Claude.md", "docs/agents.md", "docs/models/gemini.md"]
    for path in pages:
        await workspace.write(path, "x")
    assert sorted(workspace.edits) == pages


async def test_neighbours_of_protected_paths_are_free(workspace_of):
    workspace = workspace_of({".cursor": Link("tools")})
    paths = [".github/dependabot.yml", ".gitignore", "tools/build.py", 'odd "name"\n\\*']
    for path in paths:
        await workspace.write(path, "x")
    assert sorted(workspace.edits) == sorted(paths)
