import pytest

from repocrew.review.findings import Finding
from repocrew.review.repeats import find_repeats
from repocrew.workspace.patches import ChangedFile
from repocrew.workspace.pull_diff import PullDiff

LINES = ["def one():", "    return None", "def two():", "    return None", "save(row)"]
SAID = "The caller indexes this result, so None makes it crash."


def diff_of(lines=LINES, path="a.py", previous=None, others=()):
    patch = "\n".join([f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)])
    return PullDiff([ChangedFile(name, previous, "added", patch) for name in (path, *others)])


def at(line, body=SAID, path="a.py", **more):
    return Finding(path=path, line=line, body=body, **more)


@pytest.mark.parametrize(
    ("finding", "diff", "is_repeat"),
    [
        (at(2), diff_of(), True),
        (at(2, f"  {SAID.upper()}\n", "b/a.py"), diff_of(), True),
        (at(4), diff_of(["", "", *LINES]), True),
        (at(2), diff_of(["", "", *LINES]), True),
        (at(2, "The caller indexes this result, and crashes on None."), diff_of(), True),
        (at(3), diff_of(["", "def one():", "    return  # nothing"]), True),
        (at(2, path="b.py"), diff_of(path="b.py", previous="a.py"), True),
        (at(2, path="b.py"), diff_of(path="b.py"), True),
        (at(2, "The lock is never released."), diff_of(), False),
        (at(4), diff_of(), False),
        (at(5), diff_of(), False),
        (at(2, path="b.py"), diff_of(others=["b.py"]), False),
    ],
)
def test_a_repeat_is_told_from_a_new_finding(finding, diff, is_repeat):
    earlier = list(find_repeats([at(2)], [], diff_of()).new)

    found = find_repeats([finding], earlier, diff)

    assert (len(found.repeated), len(found.new)) == (is_repeat, not is_repeat)


def test_within_a_review_only_copies_are_dropped():
    found = find_repeats([at(2), at(2, path="b/a.py"), at(4), at(2, "Another.")], [], diff_of())

    assert list(found.new.values()) == [at(2), at(4), at(2, "Another.")]
    assert len({each.id for each in found.new}) == 3


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ({"line": 2, "end_line": 4}, (2, 4, True)),
        ({"line": 2, "start_line": 4}, (2, 4, True)),
        ({"line": 2, "start_line": 0}, (None, 2, True)),
        ({"line": 9, "start_line": 4}, (4, 5, False)),
        ({"start_line": 2}, (None, 2, False)),
        ({}, None),
    ],
)
def test_a_suggestion_is_exact_only_on_the_lines_it_names(lines, expected):
    anchor = Finding(path="a.py", body="Wrong.", suggestion="pass", **lines).anchor_in(diff_of())

    assert (anchor and (anchor.start_line, anchor.line, anchor.exact)) == expected


def test_a_suggestion_in_the_body_is_plain_code_off_its_lines():
    finding = at(2, "Wrong.\n```Suggestion\npass\n```")

    assert finding.text(exact=True) == finding.body
    assert finding.text(exact=False) == "`a.py:2`:\n\nWrong.\n```\npass\n```"
