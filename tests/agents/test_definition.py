import subprocess
import sys

import pytest
from pydantic import ValidationError

import repocrew
from repocrew import AgentDefinition
from repocrew.agents.files.tool_names import resolve_grant
from repocrew.agents.mcp_servers import expand_variables
from repocrew.agents.toolset import KIND_DEFAULTS, stricter
from repocrew.agents.trigger_options import Triggers

SERVERS = {"db": {"command": "db"}, "docs": {"url": "https://docs.example", "tools": ["find"]}}


def stored(**fields):
    return AgentDefinition.from_spec({"handle": "sample", **fields}, app_slug="our-app")


@pytest.mark.parametrize(
    "fields",
    [
        {"handle": "ab"},
        {"handle": "Upper"},
        {"handle": "sample\n"},
        {"handle": "approve"},
        {"handle": "our-app"},
        {"tools": ["teleport"]},
        {"tols": []},
        {"defaultTools": "code"},
        {"entry_point": "main"},
        {"disallowedTools": [], "disallowed_tools": []},
        {"instructions": "é" * 33_000},
        {"name": "n" * 101},
        {"temperature": "nan"},
        {"max_turns": -1},
        {"egress": ["https://example.com"]},
        {"egress": ["example.com:70000"]},
        {"egress": [f"h{n}.example" for n in range(33)]},
        {"secrets": ["A B"]},
        {"trigger": {"on": "role"}},
        {"trigger": {"on": "everyone", "min": "admin"}},
        {"triggers": {"paths": ["*a*a*a*a*b"]}},
        {"triggers": {"base_branches": ["{a,b}" * 12]}},
        {"triggers": 5},
        {"hooks": {"Stop": [{"hooks": [{"type": "prompt"}]}]}},
        {"hooks": {"Stop": [{"hooks": [{"command": "x", "surprise": 1}]}]}},
        {"hooks": {"PreToolUse": [{"matcher": "(.*)*x", "command": "x"}]}},
        {"mcpServers": {"db": {"type": "http"}}},
    ],
    ids=lambda fields: str(fields)[:50],
)
def test_a_bad_spec_is_refused(fields):
    with pytest.raises(ValidationError):
        stored(**fields)


def test_empty_tools_are_the_kinds_default():
    assert stored(kind="triage", tools=[]).granted_tools == KIND_DEFAULTS["triage"]


def test_spec_and_snapshot_round_trip(parse):
    agent = stored(
        disallowed_tools="commit",
        mcpServers=SERVERS,
        triggers=["mention", {"labels": True}, {"respond_to_bots": "coder"}],
        trigger={"on": "label", "label": "ok"},
        hooks={"stop": [{"command": "true"}]},
    )
    assert AgentDefinition.from_spec(agent.to_spec()) == agent
    imported = parse("tools: []\nmodel: [a, b]\npermissionMode: dontAsk").definition
    for each in (agent, imported):
        assert AgentDefinition.model_validate_json(each.model_dump_json()) == each


@pytest.mark.parametrize(
    "written",
    [
        {"mention": True, "pull_request": True, "paths": ["src/*.{a,b}"]},
        {"mention": None, "pullRequest": {"paths": "src/*.{a,b}"}},
        ["mention", "pull-request", {"paths": ["src/*.{a,b}"]}],
        {
            "Mention": "yes",
            "issue_opened": "false",
            "pull_request": {"types": "opened, synchronize, ready_for_review"},
            "paths": "src/*.{a,b}",
        },
    ],
)
def test_triggers_in_any_natural_shape(written):
    actions = ("opened", "synchronize", "ready_for_review")
    expected = Triggers(mention=True, pull_request=actions, paths=("src/*.{a,b}",))
    assert stored(triggers=written).triggers == expected


def test_triggers_are_exactly_what_is_listed():
    assert stored().triggers.events == ("mention",)
    assert stored(triggers="issue_opened").triggers.events == ("issue_opened",)
    assert stored(triggers={}).triggers.events == ()


def test_labels_match_in_any_case_or_all():
    some, every = Triggers(labels=["Bug"]), Triggers(labels=True)
    assert (some.has_label("bUG"), some.has_label("x"), every.has_label("x")) == (True, False, True)


def test_extensions_bring_their_tools_unless_denied():
    base = {"tools": ["read_file"], "memory": "project", "skills": ["a"], "egress": ["a.example"]}
    assert stored(**base).granted_tools == {"read_file", "remember", "load_skill"}
    assert "remember" not in stored(**base, disallowedTools=["remember"]).granted_tools
    assert stored(**base, readonly=True).granted_tools == {"read_file", "load_skill"}


@pytest.mark.parametrize(
    ("fields", "granted"),
    [
        ({}, {"db__read", "db__drop", "docs__find"}),
        ({"tools": ["read_file"]}, set()),
        ({"tools": ["mcp__db__read", "mcp__docs__*"]}, {"db__read", "docs__find"}),
        ({"disallowedTools": ["mcp__db__drop", "mcp__docs"]}, {"db__read"}),
        ({"readonly": True}, set()),
    ],
)
def test_mcp_grants(fields, granted):
    agent = stored(mcpServers=SERVERS, **fields)
    tools = {"db__read", "db__drop", "docs__find", "docs__edit", "db2__read"}
    assert {tool for tool in tools if agent.grants(f"mcp__{tool}")} == granted


@pytest.mark.parametrize(
    ("matcher", "matched"),
    [
        ("*", {"run_command", "edit_file", "mcp__db__drop"}),
        ("Bash", {"run_command"}),
        ("Edit|Write, run_command", {"run_command", "edit_file"}),
        ("run", set()),
        ("mcp__.*__(drop|purge)", {"mcp__db__drop"}),
    ],
)
def test_hook_matchers_see_both_names(matcher, matched):
    agent = stored(hooks={"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "vet"}]}]})
    tools = {"run_command", "edit_file", "mcp__db__drop"}
    assert {tool for tool in tools if agent.hooks_for("PreToolUse", tool)} == matched


def test_variables_name_secrets_only():
    text = "${A} $A ${{ secrets.A }} ${B:-none} $HOME"
    assert expand_variables(text, {"A": "a"}) == "a a a none $HOME"


def test_the_stricter_approval():
    assert stricter("commits", "diffs") == stricter("none", "commits") == "commits"


def test_the_task_replaces_arguments():
    assert stored(instructions="Plan $ARGUMENTS.").instructions_for(r"a\1") == r"Plan a\1."


def test_importing_the_package_loads_nothing_heavy():
    probe = "import sys, repocrew; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
    assert repocrew.__all__ == ["AgentDefinition", "load_agents"]


def test_a_wildcard_has_the_tools_of_kind_code_without_listing_those_for_its_own_pull():
    agent = stored(tools=sorted(resolve_grant("*", ())))
    assert agent.granted_tools == KIND_DEFAULTS["code"]
    assert {"merge_base", "reply_to_thread"}.isdisjoint(agent.tools)


@pytest.mark.parametrize(("tools", "asks"), [((), True), (("merge_base",), False)])
def test_an_unlisted_merge_is_asked_about_like_a_commit(tools, asks):
    agent = AgentDefinition(handle="sample", kind="code", tools=tools, ask_tools=("commit",))
    assert agent.asks_before("merge_base") is asks
