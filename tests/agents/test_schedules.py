"""Schedules and the newer triggers, as agent files write them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from repocrew.agents.cron import Timetable
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import parse_file
from repocrew.agents.powers import power_changes
from repocrew.agents.starts import Triggers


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


@pytest.mark.parametrize(
    ("on", "events", "warned"),
    [
        ("{schedule: daily, workflow_dispatch: }", "schedule:daily", ""),
        ("weekly on friday around 5pm", "schedule:0 17 * * 5", ""),
        ("{schedule: daily on weekdays}", "schedule:H H * * 1-5", ""),
        ("{schedule: [{cron: every 8h}]}", "schedule:H */8 * * *", ""),
        ("{schedule: every 2 months}", "", "Give a cron line"),
        ("{issues: {types: [opened, closed, pinned]}}", "issue_opened, issue_closed", "'pinned'"),
        ("{issues: {types: [labeled], names: [bug]}}", "label:bug", ""),
        ("{pull_request: {types: [closed]}}", "pull_request:closed, pull_request:merged", ""),
        ("{pull_request: {types: [locked]}}", "", "'locked'"),
        ("pull_request merged", "pull_request:merged", ""),
        ("{release: {types: [published]}, stop-after: +7d}", "release_published", "stop-after"),
        ("{workflow_run: {branches: [main]}}", "workflow_failure:default_branch", "This means"),
        ("{slash_command: {name: ask}, reaction: eyes}", "mention", "its handle"),
        ("[push, mention]", "mention", "`push`"),
    ],
)
def test_gh_aw_events_map_or_warn(on, events, warned):
    file = read(f"on: {on}\npermissions: read-all")
    assert (file.errors, ", ".join(file.definition.triggers.events)) == ((), events)
    assert [warned in each.message for each in file.warnings] == ([True] if warned else [])


def test_gh_aw_keeps_issues_for_writers_unless_roles_says_otherwise():
    assert read("on: {issues: {types: opened}}").definition.trigger.min == "write"
    assert read("on: {issues: {types: opened}, roles: all}").definition.trigger.on == "everyone"
    assert read("on: {isues: }").errors


CHECKOUT = {"list_files", "read_file", "search_code", "find_definition", "find_references"}
NO_GITHUB = "tools: {github: false}\n"


@pytest.mark.parametrize(
    ("header", "granted", "warned"),
    [
        ("tools: {github: {toolsets: [issues, labels]}}", "get_issue search_issues", ""),
        ("tools: {github: {allowed: [get_issue, create_issue]}}", "get_issue", ""),
        ("tools: {github: {toolsets: [], lockdown: true}}", "", "'lockdown'"),
        ("tools: {github: false, bash: ['cat *']}", "", "list of commands"),
        ("tools: {github: false, bash: }", "", "list of commands"),
        ("tools: {github: false, bash: ['*']}", "run_command", ""),
        ("tools: {github: false, web-fetch: }", "fetch_url", "`egress`"),
        ("tools: {github: false, playwright: }", "", "'playwright'"),
        ("tools: {github: false, edit: }", "write_file edit_file delete_file rename_file", ""),
        (NO_GITHUB + "safe-outputs: {add-comment: {max: 1}}", "post_comment", "'max'"),
        (NO_GITHUB + "safe-outputs: {create-issue: , staged: true}", "", "'create-issue'"),
        (NO_GITHUB + "safe-outputs: {add-labels: {allowed: [bug]}}", "", "'add-labels'"),
        (NO_GITHUB + "safe-outputs: {create-pull-request: }", "", "contents: write"),
        (
            NO_GITHUB + "safe-outputs: {create-pull-request: }\npermissions: {contents: write}",
            "commit open_pull_request",
            "",
        ),
        (NO_GITHUB + "safe-outputs:\nconcurrency: {group: a}", "", "`concurrency`"),
    ],
)
def test_gh_aw_tools_grant_no_more_than_they_name(header, granted, warned):
    file = read(f"on: daily\n{header}")
    assert (file.errors, file.definition.granted_tools - CHECKOUT) == ((), set(granted.split()))
    assert [warned in each.message for each in file.warnings] == ([True] if warned else [])


def test_switches_beside_on_are_not_gh_aws_tools():
    assert read("on: daily\ntools: {bash: true}").definition.granted_tools == {"run_command"}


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
