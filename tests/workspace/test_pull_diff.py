import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.workspace.comparing import changed_files, with_patch
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import Anchor, PullDiff

PATCH = """\
@@ -30,7 +40,7 @@ def total():
 a
 b
-old1
-old2
+new1
+new2\r
 c
 d
 e
@@ -70,1 +80,2 @@
 x
+y
\\ No newline at end of file"""

DIFF = PullDiff(
    [
        ChangedFile("calc.py", "sum.py", "renamed", PATCH),
        ChangedFile("logo.png"),
        ChangedFile("big.py", patch=PATCH, local=True),
    ]
)


def added(path, lines):
    return ChangedFile(path, None, "added", "\n+".join([f"@@ -0,0 +1,{len(lines)} @@", *lines]))


def test_lines_carry_their_numbers():
    assert DIFF.page(9999, path="b/calc.py").text.split("\n")[2:10] == [
        "=== calc.py (renamed from sum.py)",
        "@@ -30,7 +40,7 @@ def total():",
        "40  a",
        "41  b",
        "[32] -old1",
        "[33] -old2",
        "42 +new1",
        "43 +new2",
    ]


@pytest.mark.parametrize(
    ("asked", "anchor"),
    [
        (("calc.py", 42), (42, "RIGHT", None, True)),
        (("b/calc.py", 42, 42), (42, "RIGHT", None, True)),
        (("./calc.py", 40, 46), (46, "RIGHT", 40, True)),
        (("sum.py", 43, 41, "RIGHT", True), (43, "RIGHT", 41, True)),
        (("calc.py", 81, 45, "RIGHT", True), (81, "RIGHT", 80, False)),
        (("calc.py", 50, 46), (46, "RIGHT", None, False)),
        (("calc.py", 41, -(10**12)), (41, "RIGHT", 40, False)),
        (("calc.py", 33, 32, "LEFT"), (33, "LEFT", 32, True)),
        (("calc.py", 33, 32, "LEFT", True), (33, "LEFT", 32, False)),
        (("calc.py", 34, 31, "LEFT"), (33, "LEFT", 32, False)),
        (("calc.py", 30, None, "LEFT", True), (40, "RIGHT", None, True)),
        (("calc.py", 7), None),
        (("calc.py", 82), None),
        (("calc.py", 42, None, "LEFT"), None),
        (("other.py", 42), None),
        (("logo.png", 1), None),
        (("big.py", 42), None),
    ],
)
def test_anchors(asked, anchor):
    assert DIFF.anchor(*asked) == (anchor and Anchor("calc.py", *anchor))


def test_a_real_folder_named_b_wins_over_gits_prefix():
    diff = PullDiff([added("calc.py", ["1"]), added("b/calc.py", ["2"])])
    assert diff.anchor("b/calc.py", 1).path == "b/calc.py"


def test_source_is_read_first():
    order = [
        *("latest.py", "src/contest.py"),
        *("a/CalcTest.java", "a/calc.test.ts", "a/calc_test.go", "tests/helper.py"),
        *("README.md", "docs/conf.py"),
        *("a.min.js", "package-lock.json", "tests/fixtures/a.py", "uv.lock", "vendor/a.go"),
    ]
    assert [file.path for file in PullDiff(map(ChangedFile, sorted(order))).files] == order


def test_what_was_not_shown_is_known():
    fixtures = [added(f"fixtures/{n:03}.json", ["x" * 50] * 70) for n in range(300)]
    page = PullDiff([*fixtures, added("z.py", ["code"]), ChangedFile("logo.png")]).page(10_000)
    assert page.shown == ("z.py", "fixtures/000.json", "fixtures/001.json")
    assert page.remaining == tuple(file.path for file in fixtures[2:])
    assert "logo.png (modified)\n[No patch" in page.text


@given(
    sizes=st.lists(st.lists(st.sampled_from([0, 5, 90, 700]), max_size=20), max_size=6),
    max_bytes=st.integers(500, 3000),
)
def test_pages_hold_everything_once(sizes, max_bytes):
    diff = PullDiff(added(f"{n}.py", ["é" * size for size in each]) for n, each in enumerate(sizes))
    pages = [diff.page(max_bytes, n + 1) for n in range(diff.page(max_bytes).pages)]
    assert all(len(page.text.encode()) <= max_bytes for page in pages)
    assert sum(page.text.count("é") for page in pages) == sum(map(sum, sizes))
    assert [path for page in pages for path in page.ended + page.shown] == [
        file.path for file in diff.files
    ]
    assert pages[-1].remaining == ()
    for page in pages:
        assert not set(page.shown) & set(re.findall(r"=== (\S+) .*continued", page.text))


def test_a_wrong_page_or_path_says_what_there_is():
    with pytest.raises(WorkspaceError, match="pages are 1 to 1"):
        DIFF.page(9999, 2)
    with pytest.raises(WorkspaceError, match=r"It changes: big\.py, calc\.py"):
        DIFF.page(9999, path="other.py")


async def test_git_fills_in_where_github_runs_out(origin, objects):
    body = "".join(f"line {n}\n" for n in range(20))
    old = origin.commit({"latin": b"caf\xe9\n", "gone": "x", "old": body})
    new = origin.commit(
        {"latin": b"th\xe9\n", "gone": None, "old": None, "new": body + "more\n", "bin": b"\0"}
    )
    files = await changed_files(objects, old, new)
    assert files == [
        ChangedFile("bin", None, "added"),
        ChangedFile("gone", None, "removed"),
        ChangedFile("latin", None, "modified"),
        ChangedFile("new", "old", "renamed"),
    ]
    diff = PullDiff([await with_patch(objects, old, new, file) for file in files])
    assert "\n1 +th\\xe9\n" in diff.page(9999, path="latin").text
    assert "\n21 +more\n" in diff.page(9999, path="new").text
    assert "\n1 " not in diff.page(9999, path="new").text
    assert "[Binary file.]" in diff.page(9999).text
