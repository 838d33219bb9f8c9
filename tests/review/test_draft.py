from repocrew.agents.review_options import MAX_INLINE_FINDINGS
from repocrew.posting.sanitizer import MAX_TEXT, Sanitizer
from repocrew.review.draft import ReviewText, draft
from repocrew.review.findings import Finding
from repocrew.text.redaction import Redactor
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff

SANITIZER = Sanitizer(Redactor(), known={"maintainer"}, github_host="github.com")
DIFF = PullDiff([ChangedFile("a.py", patch="@@ -0,0 +1 @@\n+x = 1")])


def drafted(summary, *bodies, line=1, **more):
    findings = {
        f"m{n}": Finding(path="a.py", line=line, body=body, **more) for n, body in enumerate(bodies)
    }
    return draft(SANITIZER, ReviewText(summary), findings, DIFF)


def test_many_findings_overflow_into_the_body_where_only_long_ones_are_clipped():
    bodies = [f"Finding {n}." for n in range(MAX_INLINE_FINDINGS + 50)]

    result = drafted("word " * 20_000, *bodies)

    assert len(result.inline) == MAX_INLINE_FINDINGS
    assert all(body in result.body for body in bodies[MAX_INLINE_FINDINGS:])
    assert result.body.count("Clipped") == 1
    assert MAX_TEXT * 0.9 < len(result.body) <= MAX_TEXT


def test_one_finding_cannot_hide_the_next_or_notify_anyone():
    result = drafted("```\nopen", "<details> @stranger", "Last, @maintainer.", line=9)

    assert result.body.startswith("```\nopen\n```\n\n")
    assert "@stranger" not in result.body
    assert result.body.endswith("</details>\n\n`a.py:9`:\n\nLast, @maintainer.")


def test_a_clipped_suggestion_cannot_be_applied():
    [comment] = drafted("", "Wrong.", suggestion="x = 2\n" * 12_000).inline

    assert "```suggestion" not in comment.body


def test_an_empty_review_says_so():
    assert (drafted("").body, drafted("", "Wrong.").body) == ("No findings.", "")


def test_a_suggestion_with_an_escape_from_the_diffs_view_cannot_be_applied():
    [comment] = drafted("", r"Wrong.\n\nUse this.", suggestion=r"x = 'caf\xe9'").inline

    assert "Wrong.\n\nUse this.\n\n```\nx = " in comment.body
