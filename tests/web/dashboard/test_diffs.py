from repocrew.web.dashboard.diffs import DiffRow, read_diff, replacement
from repocrew.web.dashboard.timeline import preview_of

DIFF = """\
To a-branch: A message

diff --git a/a b.sql b/a b.sql
index 1111111..2222222 100644
--- a/a b.sql
+++ b/a b.sql
@@ -9,2 +9,2 @@
 kept
--- a comment
+++ counter
\\ No newline at end of file
diff --git a/old.sh b/new.sh
old mode 100644
new mode 100755
[The rest is left out.]
"""


def test_lines_that_look_like_headers_and_changes_of_mode_are_shown():
    introduction, [changed, renamed] = read_diff(DIFF)

    assert (introduction, changed.title) == ("To a-branch: A message", "a b.sql")
    assert changed.rows == [
        DiffRow("note", "@@ -9,2 +9,2 @@"),
        DiffRow("kept", "kept", 9, 9),
        DiffRow("removed", "-- a comment", old=10),
        DiffRow("added", "++ counter", new=10),
        DiffRow("note", "\\ No newline at end of file"),
    ]
    assert renamed.title == "a/old.sh b/new.sh"
    assert [row.text for row in renamed.rows] == DIFF.splitlines()[-3:]


def test_a_command_cannot_pose_as_a_diff():
    assert preview_of("run_command", DIFF) == (DIFF, [])


def test_an_invisible_separator_in_an_edit_does_not_pass_for_a_line_break():
    edit = replacement("a.py", "one\r\ntwo\n", "# safe\u2028run()\x0c\n")

    assert [row.text for row in edit.rows] == ["one", "two", "# safe\u2028run()\x0c"]
