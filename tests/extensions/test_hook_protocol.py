import json
from types import SimpleNamespace

import pytest

from repocrew.agents.hooks import HookRule
from repocrew.agents.toolset import COMMITTING
from repocrew.extensions.hooks.conditions import applies
from repocrew.extensions.hooks.protocol import parse_command_result, tool_events, updated_arguments

DENY = {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "No."}}


def answered(stdout, code=0, stderr=""):
    return parse_command_result(
        SimpleNamespace(stdout=stdout.encode(), exit_code=code, output=stderr, stopped=None)
    )


@pytest.mark.parametrize("code", [0, 1, 2, 3, 127])
@pytest.mark.parametrize(
    "printed",
    [
        json.dumps(DENY),
        "\ufeff" + json.dumps(DENY) + "\r\n",
        f"checking\n{json.dumps(DENY, indent=2)}\ndone",
        f'{json.dumps(DENY)}\n{{"continue": true}}',
        '{"decision": "block", "reason": "No.", "hookSpecificOutput": {"decision": "approve"}}',
    ],
)
def test_a_denial_counts_whatever_the_exit_code_and_the_logging(printed, code):
    assert answered(printed, code, "a warning").block == "No."


def test_other_answers():
    assert answered('{"permissionDecision": "allow"}', 2, "Why not.").block == "Why not."
    assert answered('{"permissionDecision": "ask"}', 1).ask
    assert answered('{"permissionDecision": "defer"}').ask
    assert answered('{"systemMessage": "Mind this."}', 1).fault == ""
    assert answered('The manifest:\n{"name": "a"}').printed.startswith("The manifest")


@pytest.mark.parametrize(
    ("rule", "command", "runs"),
    [
        ("Bash(git *)", "FOO=bar git push", True),
        ("Bash(git *)", "npm test && git push", True),
        ("Bash(git *)", "git", True),
        ("Bash(git push:*)", "cd a;\n/usr/bin/git  'push' -f", True),
        ("Bash(rm *)", "echo $(rm -rf x)", True),
        ("Bash(rm *)", "timeout 5 rm x", True),
        ("Bash(rm *)", "sh -c 'rm x'", True),
        ("Bash(rm *)", "$REMOVE x", True),
        ("Bash(git push *)", "echo $(date)", True),
        ("bash(rm *)", "rm x", True),
        ("Bash(git *)|Bash(rm *)", "rm x", True),
        ("Edit(*.ts), Bash(rm *)", "rm x", True),
        ("Bash", "anything", True),
        ("not a rule (", "anything", True),
        ("Bash(rm *)", "echo $(date)", False),
        ("Bash(git *)", "gitk --all", False),
        ("Bash(git push *)", "git status | grep push", False),
        ("Edit(*.ts)", "touch a.ts", False),
    ],
)
def test_a_condition_on_a_command(rule, command, runs):
    assert applies(rule, "run_command", {"command": command}) == runs


@pytest.mark.parametrize(
    ("rule", "tool", "given", "runs"),
    [
        ("Edit(*.ts)", "write_file", {"file_path": "/work/src/a.ts"}, True),
        ("Edit(*.ts)", "edit_file", {"file_path": "/work/a.py"}, False),
        ("Edit(src/**)", "edit_file", {"file_path": "/session/src/a/b"}, True),
        ("Edit(src/**)", "edit_file", {"file_path": "/work/lib/src/b"}, False),
        ("Read(./.env)", "read_file", {"file_path": "/work/.env"}, True),
        ("WebFetch(domain:a.example)", "fetch_url", {"url": "https://A.example/x"}, True),
        ("WebFetch(domain:a.example)", "fetch_url", {"url": "https://b.example/x"}, False),
        ("mcp__db", "mcp__db__drop", {}, True),
        ("mcp__db__read", "mcp__db__drop", {}, False),
    ],
)
def test_a_condition_on_other_tools(rule, tool, given, runs):
    assert applies(rule, tool, given) == runs


def test_updated_input_is_read_in_claude_codes_names():
    arguments = {"path": "a", "old": "x", "new": "y"}
    sent = arguments | {"file_path": "/work/a", "old_string": "x", "new_string": "y"}
    updated = sent | {"file_path": "/work/b", "new_string": "z", "replace_all": False}

    changed = updated_arguments("edit_file", arguments, sent, updated)

    assert changed == {"path": "b", "old": "x", "new": "z"}


@pytest.mark.parametrize("tool", sorted(COMMITTING))
def test_a_hook_on_commit_guards_every_tool_that_commits(tool):
    rule = HookRule(matcher="commit", hooks=[{"command": "true"}])

    assert rule.matches(tool)
    assert applies("commit", tool, {})
    assert [event["tool_name"] for event in tool_events(rule, tool, {}, "/work")] == [tool]
    assert HookRule(matcher="merge_base", hooks=rule.hooks).matches(tool) == (tool == "merge_base")
