"""Stored values are read by the rules that admit new ones, so those rules may only widen.

These are the extremes that a release has stored. Add to them, and take nothing away: to tighten
a rule, apply it only to new values, or migrate the old ones.
"""

import pytest
from pydantic import TypeAdapter

from repocrew.agents.definition import AgentDefinition
from repocrew.extensions.python.protocol import PROCESS_MESSAGE
from repocrew.llm.connector import Connector
from repocrew.sessions.drivers.python_calls import request_digest
from repocrew.sessions.transcripts.steps import STEP
from repocrew.settings import Policy
from repocrew.store.models import Conclusion, State
from repocrew.triggers.events import EventKind
from repocrew.triggers.matching import Trigger

TOOLS = """close commit create_issue delegate delete_file edit_file fetch_url get_checks get_diff
get_issue get_pull_request get_repository_info get_workflow_run_log label list_commits list_files
load_skill merge_base open_pull_request post_comment push_fix read_file record_verdict remember
rename_file request_review run_command search_code search_issues submit_review update_issue
write_file mcp__* mcp__server mcp__server__tool"""
HOOK_EVENTS = "PreToolUse PostToolUse Stop SessionStart SessionEnd UserPromptSubmit"
KINDS, APPROVALS = "review code chat triage custom", "none diffs commits all_writes"
ROLES = "read triage write maintain admin"
GLOBS = ["**/*.{py,md}", "!docs/", "[a-z]?", *(f"p{n}/*" for n in range(508))]
HOOKS = [{"command": "true", "timeout": 0.001}, {"type": "prompt", "prompt": "?", "timeout": 1e9}]
ANSWER = {"message": {}, "text": "", "model": "", "prompt_tokens": 0, "completion_tokens": 0}

AGENTS = {
    "name": ["", "n" * 100],
    "kind": KINDS.split(),
    "default_tools": [*KINDS.split(), "none"],
    "approval": APPROVALS.split(),
    "tools": [TOOLS.split(), ["mcp__" + "s" * 195] * 1000],
    "disallowedTools": [TOOLS.split(), ["mcp__" + "s" * 195] * 1000],
    "triggers": [
        {"pull_request": ["opened", "synchronize", "ready_for_review"], "labels": ["*"]},
        {"base_branches": GLOBS, "paths": GLOBS, "paths_ignore": GLOBS, "respond_to_bots": ["a"]},
    ],
    "trigger": [
        *({"on": on} for on in ("off", "everyone")),
        *({"on": "role", "min": role} for role in ROLES.split()),
        {"on": "label", "label": "go"},
    ],
    **{n: [0, 2**31 - 1] for n in ("max_turns", "max_tokens", "max_cost_cents", "concurrency")},
    "temperature": [0, 2],
    "reasoning_effort": ["e" * 40],
    "hooks": [
        {event: [{"matcher": matcher, "hooks": HOOKS}] for event in HOOK_EVENTS.split()}
        for matcher in ("*", "m" * 500, "(a.*)(b.+)(c.?)")
    ],
    "mcpServers": [
        {f"{n:_<64}": {"command": "c", "args": [""], "env": {"": ""}} for n in range(64)},
        {kind: {"type": kind, "url": "${URL}", "headers": {"": ""}} for kind in ("http", "sse")},
    ],
    "memory": ["project", "user", "local"],
    "review": [
        *({"effort": effort} for effort in ("quick", "standard", "thorough")),
        *({"min_severity": severity} for severity in ("critical", "major", "minor", "nit")),
        {"max_findings": 1, "ignore": GLOBS, "learn": False},
        {"max_findings": 1000},
    ],
    "isolation": ["worktree"],
    "secrets": [["_" * 128] * 32],
    "egress": [["a", "a:1", "10.0.0.1:65535", *["h" * 253] * 29]],
    "repositories": [GLOBS],
}
CONNECTORS = {
    "name": ["n", "n" * 200],
    "base_url": ["http://localhost:1", "https://[::1]/v1?version=1"],
    "models": [["m" * 200]],
    "aliases": [{"a" * 200: "m" * 200}],
    "context_window": [1, 10**9],
    "prices": [{"m": {"input": 0, "output": 10**6}}],
    "requests_per_minute": [0, 10**9],
    "timeout_seconds": [0, 0.001, 10**9],
}
SWITCHES = """enabled allow_repo_agents allow_file_agents allow_repo_connectors
allow_private_networks allow_commands allow_approvals"""
COUNTS = """max_turns max_concurrent_sessions max_sessions_per_day outsider_sessions_per_day
github_writes_per_minute"""
AMOUNTS = "max_cost_cents max_session_minutes command_timeout_minutes cost_cents_per_day"
SETTINGS = {
    **{name: [True, False] for name in SWITCHES.split()},
    **{name: [0, 10**9] for name in COUNTS.split()},
    **{name: [0, 0.001, 10**9] for name in AMOUNTS.split()},
    **{name: [0, 10**15] for name in ("token_budget_per_session", "tokens_per_day")},
    "min_approval": APPROVALS.split(),
    "retention_days": [0, 36_500],
    "allowed_owners": [None, [], ["an-org"]],
    "banned_users": [[], ["app[bot]"]],
    "protected_paths": [[], GLOBS],
    "install_secrets": [[], ["TOKEN"]],
}
STEPS = [
    {"kind": "prompt", "system": "", "user": ""},
    {"kind": "answer", "answer": ANSWER},
    {"kind": "aside", "key": "", "digest": "", "answer": ANSWER},
    *(
        {"kind": "message", "text": "", "reason": reason}
        for reason in ("instruction", "last_turn", "empty_answer", "sent_on")
    ),
    {"kind": "call", "call": {"id": "", "name": ""}},
    {"kind": "started", "call_id": ""},
    *(
        {"kind": "result", "call_id": "", "name": "", "text": "", "outcome": outcome}
        for outcome in ("done", "error", "rejected")
    ),
    {"kind": "approval", "call_id": "", "approval_id": "", "name": "", "preview": ""},
    {"kind": "decision", "approval_id": "", "approved": True, "by": ""},
    {"kind": "window", "tokens": 1},
    {"kind": "stop", "conclusion": "success", "reason": ""},
]
WORDS = {
    State: "queued running waiting_approval completed",
    Conclusion: "success failure cancelled timed_out rejected budget_exceeded",
    Trigger: """pull_request issue_opened review_requested issue_assigned labels mention
        review_feedback workflow_failure api delegate""",
    EventKind: """opened reopened synchronize ready_for_review closed labeled assigned
        review_requested posted edited workflow_failed button rerun shared_agents_changed manual""",
}


@pytest.mark.parametrize(
    ("model", "least", "extremes"),
    [
        (AgentDefinition, {"handle": "a"}, AGENTS),
        (Connector, {"name": "n", "base_url": "https://models.example/v1"}, CONNECTORS),
        (Policy, {}, SETTINGS),
    ],
)
def test_every_stored_field_is_still_read_and_stored_again_unchanged(model, least, extremes):
    for name, values in extremes.items():
        for value in values:
            read = model.model_validate(least | {name: value})
            assert model.model_validate(read.model_dump(mode="json")) == read


def test_every_stored_step_is_still_read():
    for step in STEPS:
        assert STEP.validate_python(step).kind == step["kind"]


def test_every_stored_word_is_still_known():
    for choice, words in WORDS.items():
        assert TypeAdapter(list[choice]).validate_python(words.split()) == words.split()


def test_a_python_agents_calls_keep_the_digests_of_the_first_release():
    tool = {"kind": "tool", "name": "post_comment", "arguments": {"body": "Hé"}}
    model = {
        "kind": "model",
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "tool_calls": [{"id": "1", "type": "function"}]},
        ],
        "tools": ["read_file"],
        "functions": [{"name": "add", "description": "Adds.", "parameters": {"type": "object"}}],
        "output_schema": None,
    }
    requests = [PROCESS_MESSAGE.validate_python(each | {"line": 7}) for each in (tool, model)]

    assert list(map(request_digest, requests)) == ["672f23ce87ba7ec1bc88", "3e24d09f68011b652890"]
