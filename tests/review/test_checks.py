"""The checks of findings in code, and the review that is left after them."""

import pytest

from repocrew.review.checks import FindingCode, check_findings
from repocrew.review.findings import Finding
from repocrew.review.merging import Submission, merge
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff

SOURCE = """\
def mean(values):
    if not values:
        return None
    total = sum(values)
    count = len(values) - 1
    return total / count
"""
PATCH = "@@ -4,3 +4,3 @@\n     total = sum(values)\n-    count = len(values)\n"
PATCH += "+    count = len(values) - 1\n     return total / count"
FIX = "    count = len(values)\n    return total / count"


def finding(line=5, body="It is off by one.", path="a.py", **more):
    return Finding(path=path, line=line, body=body, **more)


async def checked(*findings, source=SOURCE, min_severity="nit"):
    diff = PullDiff(
        [ChangedFile("a.py", patch=PATCH), ChangedFile("docs/a.md"), ChangedFile("lib/b.py")]
    )
    code = FindingCode(diff, {"a.py": source}, frozenset({"nowhere.py", "b.py"}))
    return await check_findings(findings, code, {"docs/a.md": "ignored"}, min_severity)


@pytest.mark.parametrize(
    ("given", "lines"),
    [
        ({"line": 2, "code": "    count = len(values) - 1"}, [5]),
        ({"line": 90, "code": "count = len(values) - 1"}, [5]),
        ({"line": 0, "code": "count = len(values) - 1"}, [5]),
        ({"line": 3, "code": "5 +    count = len(values) - 1"}, [5]),
        ({"line": 7, "code": "count = len(value) - 1;"}, [5]),
        ({"line": 3, "code": "total / count"}, [6]),
        ({"start_line": 2, "line": 3, "code": "return total / count"}, [5, 6]),
        ({"start_line": 4, "line": 5, "code": "total = sum(values)"}, [4, 5]),
        (
            {"start_line": 1, "line": 2, "code": "total = sum(values)\ncount = len(values) - 1"},
            [4, 5],
        ),
        ({"start_line": 5, "line": 6, "code": "count = len(values) - 1"}, [4, 5]),
        (
            {"start_line": 5, "line": 6, "code": "count = len(values) - 1", "suggestion": FIX},
            [5, 6],
        ),
        ({"line": 3, "side": "LEFT", "code": "count = len(values)"}, [5]),
        ({"line": 4, "code": "nothing like it"}, [4]),
    ],
)
async def test_a_quoted_line_repairs_the_number(given, lines):
    for source in (SOURCE, SOURCE.replace("\n", "\r\n")):
        [result] = await checked(finding(**given), source=source)
        assert list(result.finding.lines) == lines


async def test_phantoms_doubles_ignored_files_and_mild_findings_are_dropped():
    results = await checked(
        finding(body="This divides by zero for a list of one value.", severity="minor"),
        finding(path="b/a.py", body="One value causes a division by zero.", severity="High"),
        finding(body="The name `count` is misleading."),
        finding(6, "This divides by zero for a list of one value."),
        finding(path="./nowhere.py"),
        finding(path="docs/a.md"),
        finding(1, severity="nit"),
        finding(2, severity="whatever"),
        finding(path="b.py"),
        min_severity="major",
    )

    assert [index for index, each in enumerate(results) if not each.reason] == [0, 2, 3, 7, 8]
    assert results[8].finding.path == "lib/b.py"
    assert (results[0].finding.severity, results[1].merged_into) == ("major", 0)


@pytest.mark.parametrize(
    ("first", "second", "is_double"),
    [
        ("This subtracts instead of adding.", "It subtracts where it should add.", True),
        ("Possible nil dereference of `cfg`.", "`cfg` can be nil and is dereferenced.", True),
        ("Division by zero when count is 0.", "A count of zero raises ZeroDivisionError.", True),
        ("Unused import.", "This import is unused.", True),
        ("Typo.", "typo", True),
        ("`user_id` is not validated.", "`user_id` is not escaped.", False),
        ("get_user_profile can return None.", "get_user_profile is called in a loop.", False),
        ("`os.path.join(base, name)` is unsafe.", "`os.path.join(base, name)` may raise.", False),
        ("The `width` argument is not checked.", "The `height` argument is not checked.", False),
        ("The retry loop has no upper bound.", "The retry loop has no delay.", False),
        ("The file is opened without an encoding.", "The file is opened but never closed.", False),
    ],
)
async def test_findings_on_one_line_are_merged_only_if_they_say_the_same(first, second, is_double):
    for bodies in ((first, second), (second, first)):
        _, later = await checked(*(finding(body=body) for body in bodies))
        assert bool(later.reason) == is_double


@pytest.mark.parametrize(
    ("code", "can_be_applied"),
    [
        ("    count = len(values)", True),
        ("    count = len(values) - 1", False),
        ("    count = len(values", False),
        ("      count = len(values)", False),
    ],
)
async def test_a_suggestion_must_change_something_and_still_parse(code, can_be_applied):
    in_body = finding(body=f"Fix:\n```suggestion\n{code}\n```")
    for given in (finding(suggestion=code), in_body):
        [result] = await checked(given)
        text = result.finding.text(exact=True)
        assert ("```suggestion" in text, code in text) == (can_be_applied, True)


@pytest.mark.parametrize(
    ("severities", "dropped", "event", "body"),
    [
        ([], [], "REQUEST_CHANGES", "Summary."),
        (["nit", "minor"], [], "REQUEST_CHANGES", "Summary."),
        (["critical"], [0], "COMMENT", "No findings."),
        (["critical", "nit"], [0], "COMMENT", "1 finding."),
        (["critical", "major"], [0], "REQUEST_CHANGES", "1 finding."),
        ([None, None, None], [1], "REQUEST_CHANGES", "2 findings."),
    ],
)
async def test_a_verdict_and_a_summary_need_their_findings(severities, dropped, event, body):
    findings = [finding(line, severity=each) for line, each in enumerate(severities, 1)]
    results = await checked(*findings)
    for index in dropped:
        results[index].reason = "Refuted."

    review = merge(
        [Submission(body="Summary.", event="REQUEST_CHANGES", comments=findings)], results
    )

    assert (review.event, review.body) == (event, body)
    assert [each.rank for each in review.findings] == sorted(each.rank for each in review.findings)
