import json

import pytest

from repocrew.agents.toolset import BRANCH_CHANGING, KIND_DEFAULTS, READING

PATH = ".opencode/agent/sample.md"
CODE = KIND_DEFAULTS["code"]
SEARCHING = {"search_code", "find_definition", "find_references"}


def rule(action, resource, effect):
    return json.dumps({"action": action, "resource": resource, "effect": effect})


@pytest.mark.parametrize("path", [PATH, ".claude/agents/sample.md", ".github/agents/sample.md"])
def test_a_command_that_is_partly_asked_for_always_waits(parse, path):
    header = 'mode: subagent\napproval: none\npermission: {bash: {"git diff*": allow, "*": ask}}'

    file = parse(header, path=path)

    assert file.errors == ()
    assert [each.line for each in file.warnings if "always waits" in each.message] == [4]
    assert "run_command" in file.definition.granted_tools
    assert file.definition.ask_tools == ("run_command",)


@pytest.mark.parametrize(
    ("header", "granted"),
    [
        ("permission: allow", CODE),
        ("permission: {external_directory: deny, doom_loop: ask}", CODE),
        ("permission: {edit: deny, webfetch: deny}", CODE - BRANCH_CHANGING),
        ("permissions: {edit: deny}", CODE - BRANCH_CHANGING),
        ("permission: {edit: {'*': allow, '*.lock': deny}}", CODE - BRANCH_CHANGING),
        ("permission: {write: deny, edit: allow}", CODE - BRANCH_CHANGING),
        ("permission: {bash: {'git *': allow}}", CODE - {"run_command"}),
        ("permission: {bash: {'*': deny, 'git *': allow}}", CODE - {"run_command"}),
        ("permission: {bash: deny, '*': allow}", CODE - {"run_command"}),
        ("permission: {'b?s*': deny}", CODE - {"run_command"}),
        ("permission: {webfetch: allow, task: ask}", CODE | {"fetch_url", "delegate"}),
        ("permission: deny", {"post_comment"}),
        ("permission: {'*': deny, bash: {'git *': ask}}", {"post_comment"}),
        ("permission: {'*': deny, bash: allow}", {"post_comment", "run_command"}),
        ("tools: {write: false, 'mymcp_*': false, todowrite: false}", CODE - BRANCH_CHANGING),
        ("tools: {bash: true, grep: false}", READING - SEARCHING | {"run_command"}),
        ("tools: {'*': false, list: true, glob: true}", {"list_files"}),
        ("tools: [Grep]\npermission: {bash: allow, list: deny}", {"search_code"}),
        ("tools: {'*': true, bash: false}", CODE - {"run_command"}),
        ("tools: {execute: false, editFiles: false}", CODE - BRANCH_CHANGING - {"run_command"}),
        (f"permissions: [{rule('edit', '*', 'deny')}]", CODE - BRANCH_CHANGING),
        (f"permissions: [{rule('shell', 'git push *', 'deny')}]", CODE - {"run_command"}),
        (f"permissions: [{rule('subagent', '*', 'allow')}]", CODE | {"delegate"}),
        (
            f"permissions: [{rule('*', '*', 'deny')}, {rule('shell', 'ls *', 'allow')}]",
            {"post_comment"},
        ),
        ("kind: chat\npermission: {bash: allow}", KIND_DEFAULTS["chat"]),
    ],
)
def test_no_more_is_granted_than_the_rules_allow(parse, header, granted):
    file = parse(header, path=PATH)
    assert file.errors == ()
    assert file.definition.granted_tools == granted


@pytest.mark.parametrize(
    "rules",
    ["{bash: dney}", "{bash: }", "{bash: [git]}", "{bsah: deny}", "[edit]", "{edit: {a: {}}}"],
)
def test_a_rule_that_cannot_be_read_is_an_error(parse, rules):
    assert [error.line for error in parse(f"permission: {rules}", path=PATH).errors] == [2]


def test_asking_covers_commits_and_servers(parse):
    servers = "mcpServers: {db: {command: db}, docs: {command: docs}}"
    rules = "permission: {edit: ask, db_drop: deny, 'docs_*': ask}"

    agent = parse(f"{servers}\n{rules}", path=PATH).definition

    assert list(agent.granted_servers) == ["docs"]
    asked = {"commit": True, "mcp__docs__find": True, "edit_file": False, "run_command": False}
    assert {tool: agent.asks_before(tool) for tool in asked} == asked


@pytest.mark.parametrize(
    "tools",
    ["{shell: false}", "{mcp__db: false}", "{read: true}", "{execute: true}", "{'*': true}"],
)
def test_mode_does_not_change_what_a_map_of_tools_grants_in_another_folder(parse, tools):
    header = f"mcpServers: {{db: {{command: db}}}}\ntools: {tools}"

    plain, with_mode = (parse(each).definition for each in (header, f"mode: subagent\n{header}"))

    assert with_mode.granted_tools == plain.granted_tools
    assert with_mode.granted_servers == plain.granted_servers


def test_a_servers_wildcard_marks_a_map_as_opencodes_in_any_folder(parse):
    file = parse("mode: subagent\ntools: {write: false, 'mymcp_*': false}")
    assert (file.errors, file.definition.granted_tools) == ((), CODE - BRANCH_CHANGING)


NO_BASH = '{"permission": {"bash": "deny"}}'


@pytest.mark.parametrize(
    ("config", "header", "granted", "asked"),
    [
        (NO_BASH, "", CODE - {"run_command"}, ()),
        (NO_BASH, "tools: [Bash]", set(), ()),
        (NO_BASH, "permission: {bash: allow}", CODE, ()),
        (NO_BASH, "permission: {bash: {'git *': allow}}", CODE - {"run_command"}, ()),
        ('{"permission": {"bash": "ask", "webfetch": "allow"}}', "", CODE, ("run_command",)),
        ('{"tools": {"write": false, "close": true}}', "", CODE - BRANCH_CHANGING, ()),
        (f'{{"permissions": [{rule("shell", "*", "ask")}]}}', "", CODE, ("run_command",)),
        (f'{{"agent": {{"sample": {NO_BASH}}}}}', "", CODE - {"run_command"}, ()),
        (f'{{"agent": {{"other": {NO_BASH}}}}}', "", CODE, ()),
        (
            '\ufeff// A "note\r\n{"$schema": "a://b,]", /* c */ "permission": "deny", // d\r\n}',
            "",
            {"post_comment"},
            (),
        ),
    ],
)
@pytest.mark.parametrize("path", ["opencode.json", ".opencode/opencode.jsonc"])
def test_the_projects_rules_hold_where_an_agent_is_silent(
    read, path, config, header, granted, asked
):
    text = f"---\ndescription: A.\n{header}\n---\nText."

    other, file = read(
        {path: config, PATH: text, ".claude/agents/other.md": "---\nname: b\n---\nB."}
    ).agents

    assert (file.errors, other.definition.granted_tools) == ((), CODE)
    assert (file.definition.granted_tools, file.definition.ask_tools) == (granted, asked)


@pytest.mark.parametrize(
    "config", ['{"permission": ', "[]", '{"permission": {"bash": "dney"}}', "-> ../outside"]
)
def test_project_rules_that_cannot_be_read_stop_opencodes_agents(read, config):
    [file] = read({"opencode.json": config, PATH: "Text."}).agents
    assert ["opencode.json" in error.path + error.message for error in file.errors] == [True]


def test_both_spellings_of_the_folders_are_read(read):
    text = "---\ndescription: A.\n---\nText."
    paths = [".opencode/agent/one.md", ".opencode/agents/team/two.md", ".opencode/skill/s/SKILL.md"]

    found = read(dict.fromkeys(paths, text))

    assert ({agent.handle for agent in found.agents}, list(found.skills)) == ({"one", "two"}, ["s"])


@pytest.mark.parametrize(
    ("hook", "warning"),
    [
        ("{command: a, statusMessage: Checking, once: true, shell: bash}", None),
        ("{bash: a, powershell: b, timeoutSec: 600}", None),
        ("{command: b, linux: a, windows: c}", None),
        ("{command: a, async: true}", "the session waits"),
        ("{command: a, if: 'Bash(git *)'}", "never runs"),
    ],
)
def test_hooks_of_other_tools_load_or_say_what_differs(parse, hook, warning):
    file = parse(f"hooks: {{Stop: [{hook}]}}")

    [loaded] = file.definition.hooks_for("Stop")
    assert (file.errors, loaded.command, loaded.timeout) == ((), "a", 600)
    assert [warning in each.message for each in file.warnings] == [True] * bool(warning)


def test_hook_types_that_we_lack(parse):
    file = parse("hooks: {Stop: [{type: http, url: a}, {type: agent, prompt: Done.}]}")

    [loaded] = file.definition.hooks_for("Stop")
    assert (loaded.type, loaded.timeout, file.errors, len(file.warnings)) == ("prompt", 30, (), 2)
