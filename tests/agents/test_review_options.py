"""The `review` key, and the readers that other tools' denials and hooks cover."""

import pytest

from repocrew.agents.hooks import HookRule
from repocrew.extensions.hooks.protocol import tool_events


def test_the_key_has_defaults_and_takes_any_spelling(parse):
    assert parse("kind: review").definition.review.effort == "standard"
    assert parse("review: Quick").definition.review.effort == "quick"
    options = parse(
        "review: {minSeverity: MAJOR, max-findings: 5, ignore: docs/}"
    ).definition.review
    assert (options.min_severity, options.max_findings, options.ignore) == ("major", 5, ("docs/",))


@pytest.mark.parametrize(
    "value",
    ["{effort: deep}", "{min_severity: high}", "{max_findings: 0}", "{efort: quick}", "[a]"],
)
def test_a_wrong_value_is_an_error(parse, value):
    [error] = parse(f"kind: review\nreview: {value}").errors
    assert (error.line, "review" in error.message) == (3, True)
    # Another tool's file may use the key for something else.
    imported = parse(f"review: {value}")
    assert (imported.errors, len(imported.warnings)) == ((), 1)


@pytest.mark.parametrize("name", ["search_code", "read_file", "Grep", "Read"])
def test_a_denial_or_hook_covers_the_symbol_readers(parse, name):
    granted = parse(f"kind: review\ndisallowedTools: {name}").definition.granted_tools
    rule = HookRule(matcher=name, hooks=[{"command": "true"}])

    assert not granted & {"find_definition", "find_references"}
    assert rule.matches("find_definition")
    [event] = tool_events(rule, "find_references", {"name": "total"}, "/work")
    assert event["tool_input"]["pattern"] == "total"
