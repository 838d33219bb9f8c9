from repocrew.web.dashboard.diffs import Row, read_diff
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
        Row("note", "@@ -9,2 +9,2 @@"),
        Row("kept", "kept", 9, 9),
        Row("removed", "-- a comment", old=10),
        Row("added", "++ counter", new=10),
        Row("note", "\\ No newline at end of file"),
    ]
    assert renamed.title == "a/old.sh b/new.sh"
    assert [row.text for row in renamed.rows] == DIFF.splitlines()[-3:]


def test_a_command_cannot_pose_as_a_diff():
    assert preview_of("run_command", DIFF) == (DIFF, [])
