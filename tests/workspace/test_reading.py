import re

import pytest

from repocrew.workspace import browsing
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.workspace import Workspace
from tests.support.origin import Link, Submodule


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"a\nb\n", "1\ta\n2\tb"),
        (b"\xef\xbb\xbfa\r\nb", "1\ta\n2\tb"),
        (b"a\x0cb\n\n", "1\ta\x0cb\n2\t"),
        (b"caf\xe9\n", "1\tcaf\\xe9"),
        ("a\u202eb".encode(), "1\ta\\u{202E}b"),
        (b"", "f is empty."),
        (b"\x89PNG\0\0", "f is a binary file of 6 bytes."),
        ("a".encode("utf-16"), "f is a UTF-16 binary file of 4 bytes."),
    ],
)
async def test_lines_are_numbered_as_git_counts_them(workspace_of, content, text):
    assert await workspace_of({"f": content}).read("./f") == text


@pytest.mark.parametrize(("width", "calls"), [(1, 3), (100, 19)])
async def test_following_the_notes_reads_every_line_once(workspace_of, width, calls):
    workspace = workspace_of({"f": ("é" * width + "\n") * 2500})
    start, pages = 1, []
    while start:
        pages.append(await workspace.read("f", start))
        note = re.search(r"start_line=(\d+)", pages[-1])
        start = note and int(note[1])
    assert re.findall(r"(?m)^(\d+)\t", "\n".join(pages)) == [str(n) for n in range(1, 2501)]
    assert len(pages) == calls
    assert max(len(page.encode()) for page in pages) < 28_200


async def test_limits_are_named(workspace_of):
    workspace = workspace_of({"wide": "x" * 50_000 + "\nnext\n", "huge": b"x" * 10_000_001})
    assert (await workspace.read("wide")).endswith(
        "[cut: this line has 50,000 bytes]\n[Lines 1-1 of 2. Continue with start_line=2.]"
    )
    with pytest.raises(WorkspaceError, match="ends at line 2"):
        await workspace.read("wide", 3)
    with pytest.raises(WorkspaceError, match="the limit is 10,000,000"):
        await workspace.read("huge")


@pytest.mark.parametrize("path", ["calc.py", "src/Calc.py", "src/clac.py", "b/src/calc.py"])
async def test_a_missing_path_suggests_the_near_one(workspace_of, path):
    with pytest.raises(WorkspaceError, match=r"Did you mean src/calc\.py\?"):
        await workspace_of({"src/calc.py": "", "README": ""}).read(path)


async def test_links_are_followed_inside_the_tree(workspace_of):
    workspace = workspace_of({"docs/a": "1", "x/l": Link("../d/a"), "d": Link("docs/")})
    assert await workspace.read("x/l") == "[x/l links to docs/a]\n1\t1"
    assert await workspace.read_bytes("d/a") == b"1"
    assert await workspace.list("d") == "docs/a"


async def test_no_tool_returns_the_hosts_file(workspace_of, tmp_path):
    (tmp_path / "host").write_text("private")
    links = {"abs": tmp_path / "host", "rel": "../host", "dir": tmp_path, "loop": "loop"}
    workspace = workspace_of({name: Link(str(target)) for name, target in links.items()})
    for path in ("abs", "rel", "dir/host", "loop"):
        with pytest.raises(WorkspaceError, match="is a symbolic link to"):
            await workspace.read(path)
        assert await workspace.read_bytes(path) is None
    with pytest.raises(WorkspaceError, match="nothing inside the repository"):
        await workspace.list("dir")
    assert await workspace.search("private") == "No matches."


async def test_folders_and_submodules_are_named_as_such(workspace_of):
    workspace = workspace_of({"src/a": "", "lib": Submodule(), "l": Link("src")})
    assert await workspace.list("/") == "l (link)\nlib (submodule)\nsrc/"
    assert await workspace.read("src") == "src is a folder. It holds:\nsrc/a"
    assert "is a submodule" in await workspace.read("lib")
    with pytest.raises(WorkspaceError, match="lib is a submodule"):
        await workspace.read("lib/x")


@pytest.mark.parametrize(
    ("path", "listing"),
    [
        ("src/", "src/b.ts\nsrc/new.py\nsrc/ui/"),
        ("*.py", "app/[id]/p.py\nsrc/new.py"),
        ("src/**/*.{ts,tsx}", "src/b.ts\nsrc/ui/c.tsx"),
        ("app/[id]", "app/[id]/p.py"),
        ("*.go", "No file matches *.go."),
        ("src/b.ts", "src/b.ts (a file of 1 byte)"),
    ],
)
async def test_listing_shows_pending_edits(workspace_of, path, listing):
    files = ("src/a.py", "src/b.ts", "src/ui/c.tsx", "app/[id]/p.py")
    workspace = workspace_of(dict.fromkeys(files, "x"))
    await workspace.rename("src/a.py", "src/new.py")
    assert await workspace.list(path) == listing


async def test_listing_and_search_stop_at_their_limits(workspace_of):
    workspace = workspace_of({f"f{n}": "hit\n" for n in range(2001)})
    *names, note = (await workspace.list()).split("\n")
    assert (len(names), "first 2,000" in note) == (2000, True)
    *matches, note = (await workspace.search("hit")).split("\n")
    assert (len(matches), "first 200" in note) == (200, True)


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        (r"hit\d", "", "a:b.py:2:hit1\nsrc/edited.ts:1:hit3\nsrc/new.py:1:hit4"),
        (r"(?i)HIT(?=4)", "src", "src/new.py:1:hit4"),
        ("hit", "src/*.{ts,tsx}", "src/edited.ts:1:hit3"),
        ("--flag é+", "", "a:b.py:1:--flag éé"),
        ("hit[29]", "", "No matches."),
    ],
)
async def test_search_sees_pending_edits(workspace_of, pattern, path, found):
    workspace = workspace_of(
        {
            "a:b.py": "--flag éé\r\nhit1\r\n",
            "gone": "hit2",
            "src/edited.ts": "hit9",
            "bin": "hit5\0",
        }
    )
    await workspace.delete("gone")
    await workspace.edit("src/edited.ts", "9", "3")
    await workspace.write("src/new.py", "hit4")
    assert await workspace.search(pattern, path) == found


async def test_a_match_in_a_long_line_is_shown_with_its_surroundings(workspace_of):
    found = await workspace_of({"f": "x" * 5000 + "needle" + "y" * 5000}).search("needle")
    assert re.fullmatch(r"f:1:…x{70,90}needley{140,170}…", found)


@pytest.mark.parametrize(
    ("pattern", "path", "message"),
    [
        ("(a", "", "missing closing parenthesis"),
        (r"^(a|a?)+$", "", "fails as a regular expression"),
        ("a\nb", "", "one line"),
        ("", "", "one line"),
        ("a", "nowhere", "does not exist"),
        ("a", "*a*a*a*a*", "too many wildcards"),
    ],
)
async def test_a_bad_search_says_why(workspace_of, pattern, path, message):
    with pytest.raises(WorkspaceError, match=message):
        await workspace_of({"f": "a" * 200 + "b"}).search(pattern, path)


async def test_a_slow_search_is_stopped(workspace_of, monkeypatch):
    monkeypatch.setattr(browsing, "SEARCH_SECONDS", 0.1)
    workspace = workspace_of({"f": ("a" * 20 + "b\n") * 20_000})
    assert "Stopped after 0.1 s" in await workspace.search("^(a+)+$")


async def test_an_empty_repository_works(objects, origin):
    workspace = Workspace(objects, None)
    assert await workspace.list() == "The repository has no files."
    await workspace.write("a", "hit\n")
    assert await workspace.search("hit") == "a:1:hit"
    assert "+hit" in await workspace.diff()
    assert origin.fetches == 0


@pytest.mark.parametrize("saved", ["a;\n\nb;\n", "a;\r\n\r\nb;\r\n", "\ufeffa;\r\n\r\nb;\r\n"])
async def test_a_search_finds_the_same_however_the_file_was_saved(workspace_of, saved):
    workspace = workspace_of({"f": saved, "latin": b"a\xe9;\r\n"})
    assert await workspace.search("^a") == "f:1:a;\nlatin:1:a\\xe9;"
    assert await workspace.search(";$", "f") == "f:1:a;\nf:3:b;"
    assert await workspace.search(r"^\w;$", "f") == "f:1:a;\nf:3:b;"
    assert (await workspace.search("^$", "f")).split("\n") == ["f:2:"]
