"""Which files a review reads, in which bundles, and with how much around their changes."""

import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repocrew.agents.files import TreeEntry, index_tree
from repocrew.agents.files.rule_files import read_rules
from repocrew.review.bundles import split_into_bundles
from repocrew.review.diff import fingerprints
from repocrew.review.linked_issues import closed_numbers
from repocrew.review.skipping import skipped_files
from repocrew.review.usages import changed_symbols
from repocrew.review.widening import widen
from repocrew.syntax.parsing import outline_of
from repocrew.workspace.patches import ChangedFile, parse, patched, whole_file
from repocrew.workspace.pull_diff import PullDiff

seeded = settings(max_examples=60, derandomize=True, deadline=None)
PATHS = [f"{d}/{n}" for d in ("a", "b", "tests") for n in ("x.py", "y.py", "test_x.py", "x.md")]
texts = st.lists(st.sampled_from(["a", "b", "", "-c", "+d", "@@"]), max_size=60)


def patch_of(old, new):
    return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])


def text(lines):
    return "".join(f"{line}\n" for line in lines)


@seeded
@given(texts, texts)
def test_a_widened_patch_is_the_same_change_with_the_same_numbers(old, new):
    patch = patch_of(old, new)
    widened = widen(whole_file(patch, text(new), "RIGHT"), None)

    assert patched(patch, text(old)) == patched(widened, text(old)) == "\n".join(new)
    assert {line.new for line in parse(patch)} <= {line.new for line in parse(widened)}
    assert all(line.text[1:] == new[line.new - 1] for line in parse(widened) if line.new)


async def test_a_method_is_shown_whole_and_edited_or_removed_symbols_are_named():
    body = [f"        step_{n}()" for n in range(20)]
    old = ["class Cart:", "    def gone(self):", "        pass", "    def idle(self):", *body]
    old += ["    def total(self):", *body, "        return 1", "    def last(self):", *body]
    new = [line.replace("return 1", "return 2") for line in [old[0], *old[3:]]]
    outline = await outline_of("a.py", text(new))
    lines = whole_file(patch_of(old, new), text(new), "RIGHT")

    widened = widen(lines, outline)

    assert "@@ Cart\n     def total(self):\n" in widened
    assert widened.count("step_19") == 1
    assert (
        {"total", "gone"}
        <= set(await changed_symbols("a.py", lines, outline))
        <= {"total", "gone", "Cart"}
    )


@seeded
@given(st.dictionaries(st.sampled_from(PATHS), st.integers(1, 15)))
def test_each_file_is_in_one_bundle_and_only_a_single_file_overfills_one(sizes):
    bundles = split_into_bundles(sizes, 10)

    assert sorted(path for bundle in bundles for path in bundle) == sorted(sizes)
    assert all(len(bundle) == 1 or sum(map(sizes.get, bundle)) <= 10 for bundle in bundles)


def test_a_bundle_keeps_a_folder_together_and_a_file_with_its_tests():
    paths = ["README.md", "tests/test_cart.py", "web/b.ts", "api/cart.py", "web/a.ts", "api/z.py"]

    assert split_into_bundles(dict.fromkeys(paths, 3), 9) == [
        ["api/cart.py", "tests/test_cart.py", "api/z.py"],
        ["web/a.ts", "web/b.ts", "README.md"],
    ]


def test_skipped_files_have_a_reason():
    contents = {
        ".gitattributes": b"api/*.g.py linguist-generated\r\nvendor/ours/** -linguist-vendored\n",
        "web/.gitattributes": b"*.js linguist-vendored=true\nown.js linguist-vendored=false\n",
    }
    tree = index_tree(dict.fromkeys(contents, TreeEntry("100644")))
    rules, _ = read_rules(tree, contents, contents)
    reasons = {
        "web/package-lock.json": "lock file",
        "a/b.pb.go": "generated",
        "api/a.g.py": "generated",
        "vendor/x/a.go": "vendored",
        "web/lib/a.js": "vendored",
        "docs/a.md": "ignored",
    }
    kept = ["api/sub/a.g.py", "vendor/ours/a.go", "web/own.js", "a.js", "src/lock.py", "clock.json"]
    files = [*map(ChangedFile, [*reasons, *kept]), ChangedFile("vendor/moved.py", "src/moved.py")]

    assert skipped_files(files, rules, ["docs/"]) == reasons


@pytest.mark.parametrize(
    ("file", "is_same"),
    [
        (ChangedFile("a", patch="@@ -9,2 +9,2 @@ def f():\n x\n-a\n+b"), True),
        (ChangedFile("a", patch="@@ -1,2 +1,2 @@\n y\n-a\n+b"), False),
        (ChangedFile("a", patch="@@ -1,2 +1,2 @@\n x\n-a\n+ b"), False),
        (ChangedFile("a", "old", patch="@@ -1,2 +1,2 @@\n x\n-a\n+b"), False),
    ],
)
def test_a_change_is_the_same_only_if_it_has_merely_moved(file, is_same):
    before = ChangedFile("a", patch="@@ -1,2 +1,2 @@\n x\n-a\n+b")
    assert (fingerprints(PullDiff([file])) == fingerprints(PullDiff([before]))) == is_same


def test_closing_keywords_name_issues_of_this_repository():
    body = (
        "Fixes: #1, see #2, closes O/R#3, resolves a/b#4, fixed https://host/o/r/issues/5 prefix #6"
    )
    assert closed_numbers(body, "o/r") == [1, 3, 5]
