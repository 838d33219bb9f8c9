import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew import AgentDefinition
from repocrew.agents.codex_config import with_agent
from repocrew.agents.export import export

text = st.text(st.sampled_from("ab :#-'\"\\\n[é😀`"), min_size=1, max_size=20).map(
    lambda inner: f"x{inner}---x"
)
# Keys with values that differ from the default, and the formats that have a place for them.
EVERY = {"claude", "cursor", "codex", "copilot"}
FIELDS = {
    "name": (text, EVERY),
    "description": (text, EVERY),
    "instructions": (text, EVERY),
    "model": (st.sampled_from(["sonnet", "1.10", "null", "on"]), EVERY),
    "max_turns": (st.integers(1, 99), {"claude"}),
    "approval": (st.just("none"), {"claude"}),
    "skills": (st.just(["sql", "a, b"]), {"claude"}),
    "memory": (st.just("user"), {"claude"}),
    "isolation": (st.just("worktree"), {"claude"}),
    "hooks": (st.just({"Stop": [{"type": "prompt", "prompt": "Done?", "timeout": 5}]}), {"claude"}),
    "background": (st.just(True), {"claude", "cursor"}),
    "reasoning_effort": (st.just("high"), {"codex"}),
    "mcpServers": (st.just({"db": {"command": "db", "env": {"A": "1"}}}), {"claude", "copilot"}),
    "disableModelInvocation": (st.just(True), {"copilot"}),
    "metadata": (st.just({"team": ["a"]}), {"copilot"}),
    "kind": (st.sampled_from(["review", "code"]), set()),
    "triggers": (st.just(["issue_opened"]), set()),
    "trigger": (st.just({"on": "off"}), set()),
    "enabled": (st.just(False), set()),
    "max_tokens": (st.just(5), set()),
    "temperature": (st.just(0), set()),
    "egress": (st.just(["a.example"]), set()),
    "allowed_callers": (st.just(["maintainer"]), set()),
}
headers = st.fixed_dictionaries({}, optional={key: field[0] for key, field in FIELDS.items()})


def reload(parse, agent, to):
    exported = export(agent, to)
    copy = parse(text=exported.text, path=exported.path)
    assert copy.exported
    assert copy.errors == ()
    return copy.definition, " ".join(exported.warnings)


@given(headers, st.sampled_from(sorted(EVERY)))
def test_a_field_is_either_kept_or_warned_of(parse, header, to):
    source = parse(json.dumps({"name": "sample"} | header, ensure_ascii=False))
    assert source.errors == ()
    copy, warnings = reload(parse, source.definition, to)
    for key in header:
        carried = to in FIELDS[key][1]
        assert (copy.to_spec()[key] == source.definition.to_spec()[key]) == carried
        assert (f"`{key}` is not carried" in warnings) != carried


@given(
    st.lists(st.sampled_from(["Read", "Grep", "Edit", "Bash", "Task", "WebFetch", "db/query"])),
    st.sampled_from(["", "disallowedTools: Write", "disallowedTools: Bash", "readonly: true"]),
    st.sampled_from(["claude", "copilot"]),
)
def test_tools_survive_where_there_is_a_list(parse, tools, limit, to):
    tools = json.dumps(["Read", *tools] if "Edit" in tools else tools)
    agent = parse(f"tools: {tools}\n{limit}\nmcpServers: {{db: {{command: db}}}}").definition
    copy, warnings = reload(parse, agent, to)
    assert copy.tool_names == agent.tool_names
    assert "differ" not in warnings


@pytest.mark.parametrize("to", sorted(EVERY))
@pytest.mark.parametrize(
    "header", ["kind: review", "readonly: true", "disallowedTools: Edit, Bash"]
)
def test_an_agent_that_cannot_edit_cannot_there_either(parse, header, to):
    copy, _ = reload(parse, parse(header).definition, to)
    assert not copy.granted_tools & {"edit_file", "commit", "run_command"}


def test_a_narrowed_server_is_narrowed_in_the_other_tools_terms(parse):
    def exported(server, to):
        return export(parse(f"mcpServers: {{db: {{command: db, {server}}}}}").definition, to)

    assert ", mcp__db__query\n" in exported("tools: [query]", "claude").text
    assert "disallowedTools: mcp__db__drop\n" in exported("disabled_tools: [drop]", "claude").text
    assert "`mcpServers` is not carried." in exported("disabled_tools: [drop]", "copilot").warnings


def test_a_gained_tool_is_warned_of(parse):
    _, warnings = reload(parse, parse("tools: Read, Edit").definition, "cursor")
    assert "gains" in warnings
    assert "run_command" in warnings


def test_codex_config_keeps_its_bytes_and_follows_the_description():
    config = '# Ours.\r\nmodel   = "m"'
    once = with_agent(config, AgentDefinition(handle="scout", description="Old\\1\nline"))
    edited = with_agent(once + "extra = 1\r\n", AgentDefinition(handle="scout", description="New"))
    assert edited == (
        f"{config}\r\n\r\n[agents.scout] # Written by `repocrew export`.\r\n"
        'description = "New"\r\nconfig_file = "agents/scout.toml"\r\nextra = 1\r\n'
    )


@pytest.mark.parametrize("config", ['[agents.scout]\nconfig_file = "x"', "agents = {}", "[oops"])
def test_a_codex_config_with_no_room_is_refused(config):
    with pytest.raises(ValueError, match=r"\w"):
        with_agent(config, AgentDefinition(handle="scout"))
