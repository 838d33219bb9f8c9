import pytest

from repocrew.agents.toolset import ALIASES, BRANCH_CHANGING, EDITING, KIND_DEFAULTS, READING

CODE = KIND_DEFAULTS["code"]
SEARCH = {"search_code", "list_files"}
DB = "\nmcp-servers: {db: {type: local, command: db}}"


@pytest.mark.parametrize(
    ("header", "tools"),
    [
        ("tools: *", CODE),
        ("tools: []", set()),
        ("tools:", set()),
        ("kind: chat\ntools: []", KIND_DEFAULTS["chat"]),
        ("kind: code\ntools: [TodoWrite]", set()),
        ("tools: Grep Bash", set()),
        ("tools: Bash(git add, git diff), Glob", SEARCH),
        ("tools: [search/fileSearch, execute/runInTerminal]", SEARCH | {"run_command"}),
        ("tools: [web/githubRepo]", ALIASES["read"]),
        ("tools: [execute/getTerminalOutput, db/execute, github/push_files]", set()),
        ("tools: {write: false, bash: false}", CODE - BRANCH_CHANGING - {"run_command"}),
        ("tools: {grep: true, bash: false}", SEARCH),
        ("disallowedTools: Write", CODE - BRANCH_CHANGING),
        ("tools: Edit, push_fix\ndisallowedTools: Write", {"read_file"}),
        ("tools: Grep, Bash\ndisallowedTools: Glob", {"run_command"}),
        ("disallowedTools: Bash(rm:*)", CODE - {"run_command"}),
        ("disallowedTools: '*'", set()),
        ("readonly: false\npermissionMode: plan", READING | {"post_comment"}),
        ("tools: [db/query]" + DB, {"mcp__db__query"}),
        ("tools: [mcp__db__*, mcp__other]" + DB, {"mcp__db"}),
        ("tools: ['*']\ndisallowedTools: mcp__db__drop*" + DB, CODE),
        ("disallowedTools: mcp__d*" + DB, CODE),
        ("disallowedTools: mcp__*__drop" + DB, CODE),
        ("disallowedTools: '*/drop'" + DB, CODE),
        ("disallowedTools: mcp__github__create_issue", CODE - {"create_issue"}),
        ("mcpServers: {db: {command: db, tools: [query]}}", CODE | {"mcp__db__query"}),
        ("mcpServers: {db: {command: db, allowedTools: [query]}}", CODE),
        ("mcpServers: {db: {command: db, tool: [query]}}", CODE),
        ("mcpServers: {db: {command: db, disabled: true}}", CODE),
        ("mcpServers: {db: {command: db, disabled: false}}", CODE | {"mcp__db"}),
        ("tools: db/a, db/b\nmcpServers: {db: {command: db, tools: [b, c]}}", {"mcp__db__b"}),
        ("tools: db/a, db/b\ndisallowedTools: db/A" + DB, {"mcp__db__b"}),
        ("hooks: []", CODE),
        ("on: [pull.opened]", CODE - BRANCH_CHANGING | EDITING),
        ("on: [pull.opened]\npermissions: {contents: write}", CODE),
    ],
)
def test_the_tools_that_a_header_grants(parse, header, tools):
    agent = parse(header)
    assert set(agent.definition.tool_names) == tools
    assert agent.errors == ()


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("name: a\ndisalowedTools: Bash", 3, "'disallowedTools'"),
        ("aproval: all_writes", 2, "'approval'"),
        ("readolny: true", 2, "'readonly'"),
        ("disallowedTools: [Read, Wirte]", 2, "'write'"),
        ("disallowedTools: Write Edit", 2, "Unknown tool"),
        ("kind: code\ntools:\n  - read_file\n  - read_fiel", 5, "'read_file'"),
        ("kind: code\ncolour: red", 3, "'color'"),
        ("disallowedTools: Bash(rm:*) Write", 2, "commas"),
        ("disallowedTools: Bash(rm:*) Write(src)", 2, "commas"),
        ("disallowedTools: mcp__db__drop Write", 2, "commas"),
        ("disallowedTools: Bash(rm:*, Write", 2, "bracket"),
        ("disallowedTools: '*_file'", 2, "Unknown tool"),
        ("disallowedTools: mcp__bd__drop" + DB, 2, "no server"),
        ("disallowedTools: " + ", ".join(f"x{n}x" for n in range(21)) + ", Write", 2, "x20x"),
        ("triggers:\n  labels:\n  # - bug", 3, "empty"),
        ("max_budget_per_run: nan", 2, "dollars"),
        ("infer: perhaps", 2, "true or false"),
        ("kind: coder", 2, "'review'"),
        ("triggers:\n  mention: true\n  issue_opend: true", 4, "'issue_opened'"),
        ("triggers:\n  pull_request:\n    - opened\n    - locked", 5, "'locked'"),
        ("triggers: pull_request\npaths: [src]", 3, "under `triggers`"),
        ("trigger:\n  on: role\n  minimum: admin", 4, "'minimum'"),
        ("budget:\n  maxTokens: 5\n  maxCost: 5", 4, "'maxCost'"),
        ("max_tokens: 5\nbudget: {maxTokens: 6}", 3, "twice"),
        ("permissions: {content: write}", 2, "'contents'"),
        ("on: [pull.opened]\ntools: [commit]", 3, "contents: write"),
        ("on: [pull.closed]", 2, "Unknown event"),
        ("permissionMode: yolo", 2, "acceptEdits"),
        ("sandbox_mode: readnoly", 2, "read-only"),
        ("readonly: maybe\npermissionMode: plan", 2, "true or false"),
        ("hooks:\n  PreToolUze: [{command: vet}]", 3, "'PreToolUse'"),
        ("hooks:\n  PreToolUse:\n    - hooks:\n        - type: http", 5, "'http'"),
        ("max_turns: many", 2, "whole number"),
        ("tools: " + ",".join(map(str, range(1001))), 2, "1,000 names"),
        ("mcpServers: {" + ",".join(f"s{n}: x" for n in range(65)) + "}", 2, "64 MCP servers"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_error_names_line_and_cause(parse, header, line, cause):
    agent = parse(f"{header}\ndescription: Still listed.")
    (error,) = agent.errors
    assert error.line == line
    assert cause in error.message
    assert agent.definition.description == "Still listed."


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("colour: red", "'color'"),
        ("tools: [TodoWrite, WebSearch, problems, teleport]", "'teleport'"),
        ("tools: [Bash(git diff:*)]", "pattern"),
        ("permissionMode: bypassPermissions", "approval: none"),
        ("name: a\nname: b", "twice"),
        ("description: [a, b]", "left out"),
        ("mcpServers: [slack]", "only named"),
        ("hooks: {Notification: [{command: beep}]}", "never run"),
        ("hooks: {Stop: [{command: beep, async: true}]}", "'async'"),
        ("disallowedTools: mcp__db__drop*", "pattern"),
        ("on:", "nothing starts"),
        ("entry_point: main", "Unknown key"),
    ],
)
def test_outside_strict_files_the_harmless_is_one_warning(parse, header, cause):
    agent = parse(header)
    (warning,) = agent.warnings
    assert cause in warning.message
    assert agent.errors == ()


def test_the_distroface_folder_is_strict(parse):
    agent = parse("colour: red", path=".distroface/agents/sample.md")
    assert agent.errors
    assert not agent.definition.model_is_hint


def test_a_bad_server_leaves_the_others(parse):
    agent = parse("mcpServers:\n  - good: {command: a}\n  - bad:\n      type: ws")
    assert list(agent.definition.mcp_servers) == ["good"]
    assert [warning.line for warning in agent.warnings] == [5]


@pytest.mark.parametrize(
    ("table", "tools"),
    [
        ("[tools]\nweb_search = true", CODE),
        ("[tools]\nweb_search = true\ngrep = true", SEARCH),
        ("[features]\nshell_tool = false", CODE - {"run_command"}),
    ],
)
def test_codex_switches(parse, table, tools):
    agent = parse(text=f'developer_instructions = "Go."\n{table}', path=".codex/agents/a.toml")
    assert (agent.definition.granted_tools, agent.errors) == (tools, ())


def test_a_denial_holds_in_any_case(parse):
    agent = parse("disallowedTools: mcp__DB__Drop" + DB).definition
    assert (agent.grants("mcp__db__drop"), agent.grants("mcp__db__query")) == (False, True)


def test_a_list_of_instruction_files_leaves_the_body(parse):
    agent = parse("instructions: [style.md]")
    assert (agent.definition.instructions, agent.errors) == ("Do the work.", ())
    assert [warning.line for warning in agent.warnings] == [2]


def test_two_spellings_of_a_hook_event_add_up(parse):
    agent = parse("hooks: {pre_tool_use: [{command: a}], PreToolUse: [{command: b}]}").definition
    assert [hook.command for hook in agent.hooks_for("PreToolUse", "commit")] == ["a", "b"]


def test_on_becomes_triggers(parse):
    def events(header):
        return parse(header).definition.triggers.events

    assert events("on: pull.pushed, issue.opened") == ("pull_request:synchronize", "issue_opened")
    assert events("on: [label.added, mention]") == ("label:*", "mention")
    assert events("on: label.added\ntrigger: {on: label, label: go}") == ("label:go",)


def test_the_stricter_of_two_approvals_applies(parse):
    agent = parse("approval: all_writes\npermissionMode: bypassPermissions")
    assert (agent.definition.approval, agent.warnings) == ("all_writes", ())


def test_models_are_hints_in_order(parse):
    agent = parse("model: [GPT-5, sonnet]").definition
    assert (agent.model_candidates, agent.model_is_hint) == (("GPT-5", "sonnet"), True)


@pytest.mark.parametrize(
    ("header", "offered", "comment_only"),
    [
        ("tools: Read", True, True),
        ("tools: Bash", False, True),
        ("tools: Read\ndisallowedTools: review", False, True),
        ("tools: submit_review", True, False),
        ("kind: chat", False, False),
        ("kind: chat\ntools: review", True, True),
        ("kind: review", True, False),
    ],
)
def test_who_may_review_a_pull_request(parse, header, offered, comment_only):
    agent = parse(header).definition
    assert ("submit_review" in agent.offered_tools(on_pull_request=True)) == offered
    assert agent.offered_tools(on_pull_request=False) == agent.granted_tools
    assert agent.comment_only_reviews == comment_only
