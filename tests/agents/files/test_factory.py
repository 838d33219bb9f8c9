import pytest

FACTORY = ".github/agents/factory.py"
REQUIRED = {
    "on": '["issue.opened"]',
    "trigger": '{"on": "everyone"}',
    "budget": '{"max_tokens": 50_000}',
}


def declare(name="sort_issues", **arguments):
    """The decorator is on line 1, and each argument on a line of its own after it."""
    lines = [f"    {key}={value},\n" for key, value in (REQUIRED | arguments).items() if value]
    return f'@agent(\n{"".join(lines)})\nasync def {name}(ctx):\n    """Sorts."""\n'


def test_agents_are_listed_without_running_the_file(read):
    source = "from repocrew.sdk import agent as a\nraise SystemExit\n" + declare(
        tools='("label", "commit")', permissions='{"contents": "write"}'
    )
    found = read({FACTORY: source + declare("plain", kind='"code"').replace("@agent", "@a")})
    sorter, plain = (agent.definition for agent in found.agents)
    assert found.errors == ()
    assert (sorter.handle, sorter.entry_point) == ("sort-issues", "sort_issues")
    assert (sorter.description, sorter.max_tokens) == ("Sorts.", 50_000)
    assert sorter.triggers.events == ("issue_opened",)
    assert sorter.granted_tools == {"label", "commit"}
    assert plain.offered_tools(on_pull_request=True) == set()


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("\ndef broken(:\n", 2, "Syntax error"),
        ("def plain():\n    await other()\n", 2, "Syntax error"),
        ("x = " + "-" * 100_000 + "1", 1, "too deeply"),
        ("x = 1\n", 1, "no function"),
        (declare(colour='"red"'), 5, "Unknown key"),
        (declare(tools="TOOLS"), 5, "literal"),
        (declare(name_="f'{x}'"), 5, "literal"),
        (declare(tools='[\n"label",\n"teleport"]'), 7, "Unknown tool"),
        (declare(metadata="[" * 40 + "]" * 40), 1, "32 deep"),
        (declare(on=""), 1, "needs `on`"),
        (declare(on="[]"), 1, "needs `on`"),
        (declare(trigger="None"), 1, "needs `trigger`"),
        (declare(budget=""), 1, "needs `budget`"),
        (declare(budget='{"max_tokens": 0}'), 4, "2,000,000"),
        (declare(budget='{"max_tokens": 2_000_001}'), 4, "2,000,000"),
        (declare(budget='{"max_cost_cents": 5}'), 4, "2,000,000"),
        (declare(tools='["push_fix"]'), 5, "contents: write"),
        (declare().replace("async ", ""), 6, "async def"),
        (declare().replace("(ctx)", "()"), 6, "one argument"),
        (declare().replace("@agent(", '@agent("x",'), 1, "keyword"),
        (declare("help"), 6, "reserved"),
        (declare() + declare("Sort_Issues"), 13, "twice"),
        ("".join(declare(f"agent_{number}") for number in range(21)), 146, "20 agents"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_error_stops_every_python_agent_and_no_other(read, source, line, cause):
    another = declare("another") if source.startswith("@") else ""
    found = read({FACTORY: source + another, ".claude/agents/factory-floor.md": "Text."})
    (error,) = found.errors
    assert (error.path, error.line) == (FACTORY, line)
    assert cause in error.message
    assert all(bool(agent.errors) == (agent.path == FACTORY) for agent in found.agents)


def test_agents_stay_listed_through_a_syntax_error(read):
    found = read({FACTORY: declare() + "def helper(:\n" + declare("another")})
    assert {agent.handle: agent.errors[0].line for agent in found.agents} == {
        "sort-issues": 8,
        "another": 8,
    }


def test_a_broken_file_neither_hides_nor_is_hidden_by_an_agent_named_factory(read):
    found = read({FACTORY: "(", ".claude/agents/factory.md": "Text."})
    assert [bool(agent.errors) for agent in found.agents] == [True, False]
