"""Schedules and the newer triggers, as agent files write them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from repocrew.agents.cron import Timetable
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import parse_file
from repocrew.agents.powers import power_changes
from repocrew.agents.trigger_options import Triggers


def read(header):
    [file] = parse_file(".github/agents/night.md", f"---\n{header}\n---\nWork.\n".encode())
    return file


def times(line, zone, start, count):
    timetable, found = Timetable((line,), zone), [datetime.fromisoformat(start)]
    for _ in range(count):
        found.append(timetable.next_after(found[-1]))
    return [each.astimezone(ZoneInfo(zone)).strftime("%d %H:%M%z") for each in found[1:]]


@pytest.mark.parametrize(
    ("line", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00Z", ["28 03:00+0200", "29 02:30+0200"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["31 02:30+0200", "01 02:30+0100"]),
        # The schedule is first read within the hour that repeats.
        ("30 2 * * *", "2027-10-31T01:10Z", ["01 02:30+0100", "02 02:30+0100"]),
        ("0 * * * *", "2027-10-30T23:30Z", ["31 02:00+0200", "31 02:00+0100", "31 03:00+0100"]),
        ("0 * * * *", "2027-03-27T23:30Z", ["28 01:00+0100", "28 03:00+0200", "28 04:00+0200"]),
    ],
)
def test_the_changes_of_the_clocks(line, start, expected):
    assert times(line, "Europe/Berlin", start, len(expected)) == expected


@pytest.mark.parametrize(
    "zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo"]
)
@pytest.mark.parametrize("line", ["0 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"])
def test_a_daily_line_fires_once_a_day_all_year(zone, line):
    timetable, found = Timetable((line,), zone), [datetime(2027, 1, 1, tzinfo=UTC)]
    while len(found) <= 365:
        found.append(timetable.next_after(found[-1]))
    days = [each.astimezone(ZoneInfo(zone)).date() for each in found[1:]]
    assert days == [days[0] + timedelta(days=n) for n in range(365)]


def test_shorthands_are_spread_by_repository_and_stay_put():
    weekly = Triggers(schedule="weekly")
    lines = [weekly.timetable(f"acme/repo{n}", "night").lines[0].split() for n in range(300)]
    assert [len({line[field] for line in lines}) for field in (1, 4)] == [24, 7]
    assert len({line[0] for line in lines}) > 50
    assert weekly.timetable("Acme/Repo0", "night").lines[0].split() == lines[0]


@pytest.mark.parametrize(
    "written",
    [
        '{schedule: ["0 9 * * 1,3"], timezone: Asia/Tokyo}',
        '{schedule: "0  9 * * 1,3", timezone: Asia/Tokyo}',
        '{schedule: {cron: "0 9 * * 1,3", timezone: Asia/Tokyo}}',
        '[{schedule: [{cron: "0 9 * * 1,3", timezone: Asia/Tokyo}]}]',
    ],
)
def test_each_way_to_write_a_schedule_is_stored_alike(written):
    file = read(f"triggers: {written}")
    triggers = file.definition.triggers
    assert (file.errors, triggers.schedule, triggers.timezone) == (
        (),
        ("0 9 * * 1,3",),
        "Asia/Tokyo",
    )
    assert AgentDefinition.from_spec(file.definition.to_spec()).triggers == triggers


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("61 * * * *", "'61' is no minute"),
        ("0 0 * * funday", "is no day of the week"),
        ("0 0 30 2 *", "never comes"),
        ("R * * * *", "'R' is no minute"),
        ("*/0 * * * *", "is no minute"),
        ("* * * * * *", "five fields"),
        ("nightly", "five fields"),
    ],
)
def test_a_bad_cron_line_is_an_error_on_its_line(entry, cause):
    [error] = read(f'triggers:\n  schedule:\n    - daily\n    - "{entry}"').errors
    assert error.line == 5
    assert cause in error.message


@pytest.mark.parametrize(
    ("written", "line", "cause"),
    [
        ("schedule: daily\n  timezone: Mars/Olympus", 4, "not a time zone"),
        ("schedule: daily\n  timezone: ../../etc/passwd", 4, "not a time zone"),
        ("schedule: daily\n  timezone: Europe", 4, "not a time zone"),
        ("schedule:", 3, "is empty"),
        ("schedule: */15 * * * *", 3, "quote a value that starts with `*`"),
        ("workflow_failure:\n    on: [own, main]", 4, "'default_branch'"),
        ("workflow_failure:\n    workflow: [CI]", 4, "'workflows'"),
    ],
)
def test_other_mistakes_are_errors_on_their_lines(written, line, cause):
    [error] = read(f"triggers:\n  {written}").errors
    assert (error.line, cause in error.message) == (line, True), error


def test_true_keeps_its_meaning():
    triggers = read("triggers: [pull_request, workflow_failure]").definition.triggers
    assert triggers.pull_request == ("opened", "synchronize", "ready_for_review")
    assert (triggers.workflow_failure, triggers.failures.on) == (True, ("own",))


def test_a_new_schedule_is_a_power_with_its_runs_a_day():
    after = read('triggers: {mention: true, schedule: [hourly, daily, "0 9,17 * * 1-5", weekly]}')
    [change] = power_changes([read("triggers: [mention]")], [after])
    assert change.power == "schedule"
    assert change.gained == (
        "0 9,17 * * 1-5 (1.43 runs a day)",
        "daily (1 run a day)",
        "hourly (24 runs a day)",
        "weekly (0.14 runs a day)",
    )


@pytest.mark.parametrize("key", ["schedule: daily", "timezone: Asia/Tokyo"])
def test_a_misplaced_key_is_told_its_place(key):
    [warning] = read(key).warnings
    assert "belongs under `triggers`" in warning.message


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (True, True),
        (1, True),
        ("y", True),
        ("On", True),
        (False, False),
        ("0", False),
        ("f", False),
    ],
)
def test_a_workflow_failure_flag_stays_a_flag_in_the_api(written, stored):
    spec = {"handle": "night", "triggers": {"workflow_failure": written}}
    assert AgentDefinition.from_spec(spec).to_spec()["triggers"]["workflow_failure"] is stored
