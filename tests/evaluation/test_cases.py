import json

import pytest

from repocrew.evaluation import EvaluationError, aacr
from repocrew.evaluation.cases import read_cases
from repocrew.evaluation.commit_subjects import fixes_a_bug
from repocrew.evaluation.mining import HistoryMiner

CASE = {
    "repo": ".",
    "base": "a",
    "head": "b",
    "findings": [{"path": "src/a.py", "line": 3, "body": "Zero\u2028divides."}],
}
LINE = json.dumps(CASE, ensure_ascii=False)


def read(tmp_path, data):
    (tmp_path / "cases.jsonl").write_bytes(data)
    return read_cases(tmp_path / "cases.jsonl")


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    windows = LINE.replace("src/a.py", r".\\src\\a.py")

    saved = read(tmp_path, f"\ufeff{windows}\r\n\r{windows}".encode())

    assert saved == read(tmp_path, f"{LINE}\n{LINE}\n".encode())
    assert [case.findings[0].place for case in saved] == ["src/a.py:3"] * 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n", "holds no case"),
        (LINE.encode("utf-16"), "not saved as UTF-8"),
        (f"[{LINE}]".encode(), "is a JSON array"),
        (f"{LINE}\n{LINE[:-1]}".encode(), "cases.jsonl:2: Invalid JSON"),
        (LINE.replace('"findings"', '"finding"').encode(), ":1: `findings`: Field required"),
        (LINE.replace("3", "0").encode(), "`findings.0.line`"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, data, message):
    with pytest.raises(EvaluationError, match=message):
        read(tmp_path, data)


def test_aacr_samples_become_cases_that_eval_reads(tmp_path):
    comments = [
        {"path": "a.go", "side": "right", "from_line": first, "to_line": last, "note": "É."}
        for first, last in [(4, 4), (9, 7)]
    ]
    sample = {"githubPrUrl": "https://git.example/o/r/pull/5", "comments": comments}
    file = tmp_path / "samples.json"
    file.write_text(json.dumps([sample | {"source_commit": "a", "target_commit": "b"}]))

    [case] = read(tmp_path, aacr.convert(file)[0].as_line().encode())

    assert (case.repo, case.base, case.head) == ("https://git.example/o/r", "a", "b")
    assert [(each.place, each.body) for each in case.findings] == [
        ("a.go:4", "É."),
        ("a.go:7-9", "É."),
    ]
    file.write_text(json.dumps([sample]))
    with pytest.raises(EvaluationError, match="source_commit"):
        aacr.convert(file)


@pytest.mark.parametrize(
    ("subject", "is_fix"),
    [
        ("fix(cart): round down", True),
        ("Fix the total, and add a test", True),
        ("Fix a crash on empty comments", True),
        ("Add a prefix to fixtures", False),
        ("Fix a typo", False),
        ("Fix flaky tests", False),
        ("docs: fix the crash example", False),
        ('Revert "Fix the total"', False),
    ],
)
def test_a_subject_tells_whether_a_bug_was_fixed(subject, is_fix):
    assert fixes_a_bug(subject) is is_fix


def test_the_commit_that_wrote_a_bug_is_found_through_moves_and_formatting(copy):
    filler = "".join(f"setting_{n} = {n}\n" for n in range(9))
    buggy = "def mean(xs):\n    return divide(sum(xs), len(xs) - 1, 'up')\n" + filler
    root = copy.commit({"first.py": "a = 1 / 0\n", "guide.md": "One.\n"}, "Begin")
    bug = copy.commit({"stäts.py": buggy}, "Add the mean\n\nFor reports.")
    copy.git("mv", "stäts.py", "my stats.py")
    moved = "import os\n\n" + buggy
    copy.commit({"my stats.py": moved}, "Move it")
    quoted = moved.replace("'", '"')
    copy.commit({"my stats.py": quoted}, "Tidy up")
    fixed = quoted.replace(" - 1", "")
    fix = copy.commit({"my stats.py": fixed}, "Fix the mean\n\nIt was too high.")
    # None of the following gives a case.
    copy.commit({"first.py": "a = 1\n"}, "Fix a bug of the first commit")
    copy.commit({"guide.md": "Two.\n"}, "Count on")
    copy.commit({"guide.md": "Three.\n"}, "Fix the number")
    copy.commit({"my stats.py": fixed.replace("_3 = 3", "_3=3")}, "Fix it")
    copy.commit({"told.py": '"""Adds.\n\nTwo numbers.\n"""\n'}, "Describe it")
    copy.commit({"told.py": '"""Adds.\n\nThree numbers.\n"""\n'}, "Fix the count")
    huge = "".join(f"x{n} = {n}\n" for n in range(1_001))
    copy.commit({"huge.py": huge}, "Import a library")
    copy.commit({"huge.py": huge.replace("x5 = 5", "x5 = 6")}, "Fix five")

    [case] = HistoryMiner(copy.root).cases(10)

    assert (case.base, case.head, case.labels) == (root, bug, "mined")
    assert (case.title, case.body) == ("Add the mean", "For reports.")
    [finding] = case.findings
    assert finding.place == "stäts.py:2"
    assert finding.body == f"Fixed later by {fix[:12]}: Fix the mean\n\nIt was too high."


def test_two_bugs_of_one_commit_are_one_case_and_the_limit_counts_cases(copy):
    assert HistoryMiner(copy.root).cases(1) == []
    copy.commit({"a.py": ""})
    older = copy.commit({"a.py": "a = 1\n"})
    copy.commit({"a.py": "a = 2\n"}, "Fix a")
    newer = copy.commit({"b.py": "b = 1\n", "c.py": "c = 1\n"})
    copy.commit({"b.py": "b = 2\n"}, "Fix b")
    copy.commit({"c.py": "c = 2\n"}, "Fix c")
    miner = HistoryMiner(copy.root)

    assert [(case.head, len(case.findings)) for case in miner.cases(5)] == [(newer, 2), (older, 1)]
    assert [case.head for case in miner.cases(1)] == [newer]
