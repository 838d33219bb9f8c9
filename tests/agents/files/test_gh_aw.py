"""Files of GitHub Agentic Workflows (gh-aw), which gain no more power here than there."""

import pytest

from repocrew.agents.files import parse_file


def read(header):
    [file] = parse_file(".github/agents/night.md", f"---\n{header}\n---\nWork.\n".encode())
    return file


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
def test_events_map_or_warn(on, events, warned):
    file = read(f"on: {on}\npermissions: read-all")
    assert (file.errors, ", ".join(file.definition.triggers.events)) == ((), events)
    assert [warned in each.message for each in file.warnings] == ([True] if warned else [])


def test_issues_are_for_writers_unless_roles_says_otherwise():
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
        (NO_GITHUB + "safe-outputs: {add-comment: {footer: no}}", "post_comment", "'footer'"),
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
def test_tools_grant_no_more_than_they_name(header, granted, warned):
    file = read(f"on: daily\n{header}")
    assert (file.errors, file.definition.granted_tools - CHECKOUT) == ((), set(granted.split()))
    assert [warned in each.message for each in file.warnings] == ([True] if warned else [])


def test_switches_beside_on_are_not_gh_aws_tools():
    assert read("on: daily\ntools: {bash: true}").definition.granted_tools == {"run_command"}


@pytest.mark.parametrize(
    ("outputs", "max_writes", "targets"),
    [
        ("{add-comment: , create-issue: }", {"comment": 1, "issue": 1}, ()),
        ("{add-comment: {max: 3, target: '*'}}", {"comment": 3}, None),
        ("{add-comment: {target: 12}, create-issue: {max: 2}}", {"comment": 1, "issue": 2}, (12,)),
        ("{add-comment: {target: triggering}}", {"comment": 1}, ()),
    ],
)
def test_max_and_target_hold_with_their_defaults(outputs, max_writes, targets):
    file = read(f"on: daily\nsafe-outputs: {outputs}")
    assert (file.errors, file.warnings) == ((), ())
    assert (file.definition.max_writes, file.definition.comment_targets) == (max_writes, targets)


def test_an_expression_as_a_limit_gives_the_default():
    file = read("on: daily\nsafe-outputs: {add-comment: {max: '${{ a }}', target: '${{ b }}'}}")
    assert (file.definition.max_writes, file.definition.comment_targets) == ({"comment": 1}, ())
    assert (file.errors, len(file.warnings)) == ((), 2)


@pytest.mark.parametrize(("options", "most"), [("", 10), ("{max: 3}", 3), ("{max: 5000}", 30)])
def test_max_limits_a_reviews_comments(options, most):
    file = read(f"on: daily\nsafe-outputs: {{create-pull-request-review-comment: {options}}}")
    assert (file.errors, file.definition.review.max_findings) == ((), most)


@pytest.mark.parametrize(
    ("header", "approval"),
    [
        ("on: {issues: {types: opened}}\nif: github.actor == 'a'", "all_writes"),
        ("on: daily\napproval: none\nif: ${{ vars.ON }}\nsafe-outputs:", "all_writes"),
        (
            "on: workflow_run\nif: ${{ github.event.workflow_run.conclusion == 'failure' }}",
            "commits",
        ),
        ("on: daily\nif: github.event.workflow_run.conclusion == 'failure'", "all_writes"),
    ],
)
def test_a_person_decides_in_place_of_a_condition(header, approval):
    file = read(header)
    assert (file.errors, file.definition.approval) == ((), approval)
    assert any("`if`" in each.message for each in file.warnings) == (approval == "all_writes")


@pytest.mark.parametrize("on", ["pull_request", "{pull_request: {types: opened}}"])
def test_pull_requests_are_for_writers_in_a_file_that_is_plainly_gh_aws(on):
    assert read(f"on: {on}\nsafe-outputs:").definition.trigger.min == "write"
    assert read(f"on: {on}").definition.trigger is None
