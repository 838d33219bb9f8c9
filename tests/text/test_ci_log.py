import random
import re

import pytest

from repocrew.text import ci_log

ROOM = 4000
EXIT = "##[error]Process completed with exit code 1."


def noise(count, text="test_errors.py::test_error_{} PASSED"):
    return [text.format(number) for number in range(count)]


def job(*output, after=()):
    return [
        "##[group]Run actions/checkout@v4",
        *noise(300, "warning: Error: harmless {}"),
        "##[group]Run make test",
        "##[endgroup]",
        *output,
        "Post job cleanup.",
        *after,
    ]


def test_timestamps_colours_and_progress_bars_are_removed():
    log = (
        "\ufeff2026-06-03T01:00:00.0000000Z \x1b[1;31mFAILED\x1b[0m\x1b(B a\r\n"
        "2026-06-03T01:00:01.1234567Z 10%\r50%\r100%\n"
        "2026-06-03T01:00:02.0000000Z \n"
        "\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x07 at 2026-06-03T01:00:00Z\n"
    )
    assert ci_log.lines_of(log) == ["FAILED a", "100%", "", "link at 2026-06-03T01:00:00Z"]


def test_a_short_log_is_shown_whole():
    assert ci_log.excerpt(["a", "b"], ROOM) == "1\ta\n2\tb"
    assert ci_log.excerpt([], ROOM) == ""


def test_the_failed_step_is_shown_and_a_long_clean_up_is_not():
    shown = ci_log.excerpt(job(*noise(500), "wanted 2, got 3", EXIT, after=noise(2000)), ROOM)

    assert "302\t##[group]Run make test" in shown
    assert f"804\twanted 2, got 3\n805\t{EXIT}" in shown
    assert "harmless" not in shown
    assert shown.endswith("-2806 left out]")


@pytest.mark.parametrize("ending", [[EXIT], []], ids=["with ##[error]", "without"])
@pytest.mark.parametrize(
    "failure",
    [
        "E   assert 2 == 3",
        "--- FAIL: TestAdd (0.00s)",
        "error[E0308]: mismatched types",
        "src/a.ts(3,1): error TS2322: Type 'string' is not assignable",
        "not ok 7 - adds",
        "  ● calc adds",
        "ZeroDivisionError: division by zero",
    ],
)
def test_a_failure_far_from_the_end_of_its_step_is_shown_with_its_context(failure, ending):
    shown = ci_log.excerpt(job(*noise(900), failure, "the detail", *noise(2000), *ending), ROOM)
    assert f"1204\t{failure}\n1205\tthe detail" in shown


def test_of_many_errors_the_first_and_the_last_are_shown():
    shown = ci_log.excerpt(job(*noise(5000, "##[error]unused name {}."), EXIT), ROOM)
    assert "unused name 0." in shown
    assert EXIT in shown


def test_paging_shows_every_line_once():
    lines, start, seen = noise(400), 1, []
    while start:
        shown = ci_log.page(lines, start, ROOM)
        seen += re.findall(r"^\d+\t(.*)", shown, re.MULTILINE)
        start = int(found[1]) if (found := re.search(r"start_line=(\d+)", shown)) else 0
    assert seen == lines
    assert ci_log.page(lines, 401, ROOM) == "The log ends at line 400."


def test_search_takes_plain_text_and_alternatives():
    lines = [*noise(50), "Needle (a+)+", *noise(50), "pin", *noise(50)]
    shown = ci_log.search(lines, "needle (A+)+|pin", 1, ROOM)
    assert "51\tNeedle" in shown
    assert "102\tpin" in shown
    assert "Needle" not in ci_log.search(lines, "needle|pin", 60, ROOM)
    assert "150 lines match. Continue with" in ci_log.search(lines, "passed", 1, ROOM)
    assert ci_log.search(lines, "absent|", 1, ROOM) == "No line holds that text."


def test_no_view_outgrows_its_room():
    choose = random.Random(1)
    kinds = [EXIT, "##[group]Run x", "FAILED é", "", "x" * 3000, "\u200b" * 600, "ok"]
    for _ in range(200):
        lines, room = choose.choices(kinds, k=choose.randrange(300)), choose.randrange(100, 6000)
        assert len(ci_log.excerpt(lines, room).encode()) <= room
        assert len(ci_log.page(lines, 1, room).encode()) <= room + 200
        assert len(ci_log.search(lines, "x", 1, room).encode()) <= room + 200
