import json

from hypothesis import given, settings
from hypothesis import strategies as st

from repocrew import AgentDefinition
from repocrew.agents.files import describe, parse_file
from repocrew.agents.files.keys import KEYS
from repocrew.agents.toolset import ALIASES, ALL_TOOLS

PATHS = [".claude/agents/ab.md", ".codex/agents/ab.toml", ".github/agents/factory.py"]
WORDS = [
    *("on", "label", "min", "role", "contents", "write", "maxTokens", "provider", "model", "true"),
    *("pull_request", "paths", "types", "labels", "label.added", "mention", "PreToolUse", "hooks"),
    *("matcher", "command", "url", "type", "mcpServers", "Bash", "*", "(", "[", "", "plan", "<<"),
]
SCRAPS = [
    *(
        "---\n",
        "\n",
        ": ",
        "- ",
        "  ",
        "[",
        "]",
        "{",
        "}",
        "&a ",
        "*a",
        "!",
        "'",
        '"',
        "```\n",
        "|",
    ),
    *(
        "<example>",
        "</example>",
        "<!--",
        "#",
        " = ",
        "? ",
        "%",
        "...",
        "\t",
        "\\",
        "\x85",
        "\ufeff",
    ),
    *("tools", "description", "triggers", "kind", "<<", "@agent\n", "async def ab(c): pass"),
]
values = st.recursive(
    st.sampled_from([*WORDS, None, True, 0, 2.5]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=6,
)
headers = st.dictionaries(st.sampled_from(sorted(set(KEYS.values()))), values, max_size=8)
scraps = st.lists(st.sampled_from(SCRAPS), max_size=25).map("".join)
tool_names = st.sampled_from(
    [*sorted({*ALL_TOOLS, *ALIASES}), "*", "Bash(ls)", "db/*", "mcp__db__drop", "mcp__*", "other"]
)


def assert_listable(path, data):
    agents = parse_file(path, data)
    assert agents
    for agent in agents:
        json.dumps(describe(agent.definition, path, agent.errors, agent.warnings))
        snapshot = agent.definition.model_dump_json()
        assert AgentDefinition.model_validate_json(snapshot) == agent.definition
        assert all(problem.line >= 1 for problem in (*agent.errors, *agent.warnings))


@settings(max_examples=200)
@given(st.binary() | scraps.map(str.encode) | scraps.map(lambda s: f"---\n{s}\n---\n".encode()))
def test_no_bytes_make_the_reader_raise(data):
    for path in PATHS:
        assert_listable(path, data)


@settings(max_examples=200)
@given(headers)
def test_no_value_of_any_key_makes_the_reader_raise(header):
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items())
    assert_listable(PATHS[0], f"---\n{lines}---\n".encode())
    arguments = ", ".join(f"{key.replace('-', '_')}={value!r}" for key, value in header.items())
    assert_listable(PATHS[2], f"@agent({arguments})\nasync def ab(ctx): pass".encode())


@given(
    st.sampled_from(["", "kind: code", "memory: user", "readonly: true"]),
    st.none() | st.lists(tool_names, max_size=5),
    st.lists(tool_names, max_size=3),
    tool_names,
)
def test_adding_a_denial_never_adds_a_tool(parse, extra, tools, denials, denial):
    def usable(denied):
        listed = "" if tools is None else f"tools: {json.dumps(tools)}"
        servers = "mcpServers: {db: {command: db}}"
        header = f"disallowedTools: {json.dumps(denied)}\n{servers}\n{listed}\n{extra}"
        agent = parse(header).definition
        mcp = {tool for tool in ("mcp__db__drop", "mcp__db__read") if agent.grants(tool)}
        return agent.offered_tools(on_pull_request=True) | mcp

    assert usable([*denials, denial]) <= usable(denials) - {denial}
