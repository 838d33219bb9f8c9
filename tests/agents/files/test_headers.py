import pytest

from repocrew.agents.toolset import KIND_DEFAULTS

CLEAN = "---\ndescription: 'Use for: tests'\ntools: [Read, Grep]\nmaxTurns: 5\n---\nBe brief.\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        "\ufeff\ufeff" + CLEAN,
        "\n\u200b" + CLEAN,
        CLEAN.replace("[Read, Grep]", "\"Read\", 'Grep'"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("'", ""),
        CLEAN.replace("tools", "TOOLS").replace("Read", "read").replace("maxTurns", "max-turns"),
        CLEAN.replace("[Read, Grep]", "Read, Grep"),
        CLEAN.replace(" [Read, Grep]", "\n- Read\n- Grep"),
        CLEAN.replace("tools: ", "tools:"),
        CLEAN.replace("tools: ", "tools:\u00a0"),
        CLEAN.replace("tools: ", "tools :\t"),
        CLEAN.replace("5", "'5'"),
        f"```markdown\n{CLEAN}```\n",
        f"\n\n# Title\n<!-- a\nlicence -->\n---\n{CLEAN}",
        "".join(f"  {line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_agent(parse, text):
    agent = parse(text=text)
    assert agent.definition == parse(text=CLEAN).definition
    assert agent.errors == agent.warnings == ()
    assert agent.definition.max_turns == 5


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN.encode("utf-16"), 1, "UTF-8"),
        (CLEAN.encode("utf-16-le"), 1, "UTF-8"),
        (CLEAN.replace("brief", "bréf").encode("latin-1"), 6, "UTF-8"),
        ("\n---\ntools: Read\nBe brief.\n", 2, "never closed"),
        ("tools: Read\n---\nBe brief.\n", 1, "no opening"),
        ("owner: us\ntools: Read\n---\nBe brief.\n", 1, "no opening"),
        ("--\ntools: Read\n--\nBe brief.\n", 1, "no opening"),
        ("\u2014\ntools: Read\n\u2014\nBe brief.\n", 1, "no opening"),
        ("--- tools: Read\n---\nBe brief.\n", 1, "no opening"),
        ("```yaml\n---\ntools: Read\n---\n```\nBe brief.\n", 1, "no opening"),
        ("---\nname: a\ntools: [Read, Grep\nmodel: b\n---\nx", 3, "not valid YAML"),
        ('---\ndisallowedTools: "Write, Edit\n---\nx', 2, "not valid YAML"),
        ("---\ntools:\n\t- Read\n---\nx", 3, "indent with spaces"),
        ("---\ndescription: a\n  tools: Read\n---\nx", 3, "indented"),
        ("---\ntools: Read\nname: a\nallowed-tools: Bash\n---\nx", 4, "twice"),
        ("---\ntrigger:\n  on: off\n  on: everyone\n---\nx", 4, "twice"),
        ("---\ntriggers:\n  paths:\n    - !docs/**\n---\nx", 4, "quote"),
        ("---\ntriggers:\n  paths:\n    - **/*.py\n---\nx", 4, "not valid YAML"),
    ],
)
def test_a_header_that_could_lose_a_restriction_is_an_error(parse, text, line, cause):
    (error,) = parse(text=text).errors
    assert (error.path, error.line) == (".claude/agents/sample.md", line)
    assert cause in error.message


@pytest.mark.parametrize(
    "text",
    [
        "Be brief.",
        "# Role\n\nReview.\n\n---\n\nNote: be kind.\n\n---\n",
        "# Role\n---\nNote: be kind.\n---\nReview.",
        "---\nReview the code.\n---\nBe kind.",
        "Explain this:\n```\n---\nname: x\n---\n```",
    ],
)
def test_without_a_header_all_is_instructions(parse, text):
    agent = parse(text=text)
    assert agent.definition.instructions == text.strip()
    assert agent.definition.granted_tools == KIND_DEFAULTS["custom"]
    assert agent.errors == agent.warnings == ()


def test_a_broken_list_of_tools_is_not_listed_as_the_default(parse):
    agent = parse("name: Kept\ntools: [Read, Grep").definition
    assert (agent.name, agent.granted_tools) == ("Kept", set())


def test_a_header_below_prose_is_pointed_out(parse):
    (warning,) = parse(text=f"Here is the agent:\n{CLEAN}").warnings
    assert warning.line == 3


@pytest.mark.parametrize(
    "line",
    [
        "tools\uff1a Read",
        "tools Read, Grep",
        "tools = [Read]",
        "- tools: Read",
        "**tools**: Read",
        "Disallowed Tools: Write",
        "readonly true",
        "approval all_writes",
    ],
)
def test_a_description_does_not_swallow_a_restriction(parse, line):
    (error,) = parse(f"description: Use for: tests\n{line}").errors
    assert (error.line, "part of the description" in error.message) == (3, True)


@pytest.mark.parametrize("line", ["tools are chosen with care", "- **Triggers**: a failing test"])
def test_a_description_may_speak_of_restrictions(parse, line):
    agent = parse(f"description: Use for: tests\n{line}")
    assert (agent.definition.description, agent.errors) == (f"Use for: tests\n{line}", ())


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("---\nname: a\n---\n---\ntools: Read\n---\nx", [5]),
        ("---\ndescription: One\n---\nTwo\ntools: Read\nmodel: a\n---\nx", [5]),
        ("+++\ntools = ['Read']\n+++\nx", [2]),
        ("\\---\ntools: Read\n\\---\nx", [2]),
        ("# Role\nName: Scout\nVersion: 2\n\n---\nx", [2]),
        ("---\nname: a\n---\nWrite:\n```\n---\ntools: Read\n---\n```", []),
    ],
)
def test_a_header_that_is_read_as_text_is_pointed_out(parse, text, lines):
    agent = parse(text=text)
    assert ([warning.line for warning in agent.warnings], agent.errors) == (lines, ())


def test_indentation_from_a_web_page_keeps_its_restriction(parse):
    assert parse("trigger:\n\u00a0\u00a0on: off").definition.trigger.on == "off"


def test_fenced_toml_keeps_its_lines(parse):
    text = '\n```toml\nsandbox_mode = "read-only"\nmax_turns = "x"\n```\n'
    agent = parse(text=text, path=".codex/agents/sample.toml")
    assert (agent.definition.readonly, [error.line for error in agent.errors]) == (True, [4])


def test_scalars_stay_text(parse):
    agent = parse("trigger: {on: off}\nallowed_labels: [1.10, no]\nname: 007").definition
    assert (agent.trigger.on, agent.allowed_labels, agent.name) == ("off", ("1.10", "no"), "007")


def test_examples_in_a_bad_description_are_not_keys(parse):
    description = "Use when: asked.\nExamples:\n<example>\nuser: hi\ntools: Bash\n</example>"
    agent = parse(f"description: {description}\ntools: Grep")
    assert agent.definition.description == description
    assert agent.definition.when_to_use_examples == ("user: hi\ntools: Bash",)
    assert agent.definition.granted_tools == {"search_code", "list_files"}
    assert agent.errors == agent.warnings == ()


def test_an_unclosed_example_hides_no_key(parse):
    assert parse("description: a: b <example>\ntools: []").definition.granted_tools == set()


def test_anchors_and_merges_work(parse):
    agent = parse("metadata: &base {readonly: true}\n<<: *base\ntags: &l [a]\nallowed_labels: *l")
    assert agent.definition.readonly
    assert agent.definition.allowed_labels == ("a",)


def bomb(levels, seed="x"):
    rows = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, levels)]
    return "\n".join([f"a0: &a0 {seed}", *rows])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (bomb(30), "10,000 nodes"),
        ("description: a: b\n" + bomb(30), "10,000 nodes"),
        (bomb(3, "x" * 100_000), "256 KiB"),
        ("metadata: " + "[" * 100_000, "32 deep"),
        ("\n".join(["a0: &a0 x", *(f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(40))]), "32 deep"),
        ("tags: [" + "a," * 10_001 + "]", "10,000 nodes"),
        ("a: b: c\n" * 20_000, "10,000 nodes"),
    ],
    ids=range(7),
)
def test_a_header_past_a_limit_is_refused_and_grants_nothing(parse, header, cause):
    agent = parse(header)
    assert cause in agent.errors[0].message
    assert agent.definition.granted_tools == set()


def test_toml_errors_name_their_line(parse):
    def error(text):
        return parse(text=text, path=".codex/agents/sample.toml").errors[0]

    assert error('name = "a"\nmodel = oops\n').line == 2
    assert error('developer_instructions = """\nmax_turns = 1\n"""\nmax_turns = "x"\n').line == 4
    assert "32 deep" in error("a." * 100_000 + "a = 1").message
    assert "32 deep" in error("a = " + "[" * 100_000).message
