import pytest

from repocrew.review.lessons import INTRODUCTION, PROMPT_BYTES, prompt_section
from repocrew.review.outcomes import touches
from repocrew.review.repeats import LineText, StoredFinding
from repocrew.store.lessons import Lesson


def lesson(text, *paths):
    return Lesson(id=text, repository_id=1, agent="a", subject="w", text=text, paths=paths, url="")


def test_a_prompt_gets_the_lessons_for_its_folders_and_types_of_file():
    known = [lesson("Cart.", "cart/*.py"), lesson("All."), lesson("Root.", "*.py")]

    shown = prompt_section(known, ["cart/tax.py", "setup.cfg"])

    assert "\n- cart/*.py: Cart.\n- all paths: All.\n</" in shown
    assert prompt_section(known[:1], ["cart/tax.go", "cart/old/tax.py"]) == ""


def test_the_newest_lessons_fill_a_fixed_size():
    shown = prompt_section([lesson(f"<{n}>" + "é" * 300) for n in range(200)], ["a.py"])

    assert len(shown.encode()) < PROMPT_BYTES + len(INTRODUCTION) + 100
    assert [n for n in range(200) if f"<{n}>" in shown] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("patch", "place", "touched"),
    [
        ("@@ -4,3 +4,3 @@\n d\n-e\n+E\n f", {"line": 5}, True),
        ("@@ -4,3 +4,3 @@\n d\n-e\n+E\n f", {"line": 6}, False),
        ("@@ -4,3 +4,3 @@\n d\n-e\n+E\n f", {"start_line": 2, "line": 9}, True),
        ("@@ -4,2 +4,3 @@\n d\n+new\n e", {"line": 5}, False),
        ("@@ -4,2 +4,3 @@\n d\n+new\n e", {"start_line": 4, "line": 5}, True),
        ("@@ -4,2 +4,3 @@\n d\n+  check()\n e", {"line": 30, "side": "LEFT"}, True),
        ("@@ -4,3 +4,3 @@\n d\n-e\n+E\n f", {"line": 5, "side": "LEFT"}, False),
        ("@@ -4,2 +4,3 @@\n d\n+new\n e", {"line": 0}, True),
        ("[No line changed.]", {"line": 0}, False),
        (None, {"line": 5}, False),
    ],
)
def test_whether_a_later_patch_changes_a_findings_lines(patch, place, touched):
    finding = StoredFinding(path="a.py", spot=LineText("", "check()"), body="", **place)

    assert touches(patch, finding) is touched
