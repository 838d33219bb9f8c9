"""The examples and tables of the two pages on agent files, held to the reader."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from repocrew.agents.schema import front_matter_schema
from repocrew.agents.toolset import ALIASES, KIND_DEFAULTS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/agent-file.md").read_text()
DIALECTS = (ROOT / "docs/dialects.md").read_text()
BLOCKS = re.findall(r'(?ms)^```\w+(?: title="(.+?)")?\n(.*?)^```$', REFERENCE + DIALECTS)
EXAMPLES = {path: text for path, text in BLOCKS if path}


def table(page, heading):
    """The cells of the table whose first line starts so."""
    rows = page.split(f"\n{heading}", 1)[1].split("\n\n", 1)[0].splitlines()[2:]
    assert rows
    return [[cell.strip() for cell in row.strip("|").split(" | ")] for row in rows]


def test_every_example_loads_cleanly(read, tmp_path, monkeypatch, capsys):
    found = read(EXAMPLES)
    assert {agent.path for agent in found.agents} == EXAMPLES.keys()
    assert [problem for agent in found.agents for problem in agent.errors + agent.warnings] == []

    (program,) = (text for path, text in BLOCKS if not path)
    (tmp_path / ".ai/agents").mkdir(parents=True)
    (tmp_path / ".ai/agents/sample.md").write_text("---\ntools: Bash\n---\nText.")
    monkeypatch.chdir(tmp_path)
    exec(program, {})
    assert capsys.readouterr().out == "sample ['run_command'] []\n"


def test_the_public_attributes_exist(read):
    found = read({".ai/agents/sample.md": "---\naproval: none\n---\nText."})
    (file,) = found.agents
    objects = (found, file, found.errors[0], file.definition)
    for value, (_, names) in zip(objects, table(REFERENCE, "| Object |"), strict=True):
        assert [name for name in re.findall(r"`(\w+)`", names) if not hasattr(value, name)] == []


def test_every_key_is_in_the_reference(parse):
    listed = re.findall(r"`(\w+)`", " ".join(row[0] for row in table(REFERENCE, "| Key |")))
    assert {*listed, "handle", "instructions"} == parse("name: a").definition.to_spec().keys()


def test_the_default_tools_of_kinds_and_folders(parse):
    rows = table(REFERENCE, "| Kind |")
    assert {kind.strip("`"): set(tools.split(", ")) for kind, tools in rows} == KIND_DEFAULTS
    for _, path, kind in table(DIALECTS, "| Tool | File"):
        text = 'name = "a"' if "toml" in path else "---\nname: a\n---\n"
        agent = parse(text=text, path=path.strip("`")).definition
        assert agent.granted_tools == KIND_DEFAULTS[kind.strip("`")]


def test_the_access_rules_load(parse):
    for rule, _ in table(REFERENCE, "| `trigger` | Who"):
        assert parse(f"trigger: {rule.strip('`')}").definition.trigger.on in rule


@pytest.mark.parametrize(("written", "means"), table(DIALECTS, "| Written | Means"))
def test_a_dialects_key_means_ours(parse, written, means):
    theirs, ours = parse(written.strip("`")), parse(means.strip("`"))
    assert theirs.definition.to_spec() == ours.definition.to_spec()
    assert theirs.errors == ours.errors == ours.warnings == ()


@pytest.mark.parametrize(("names", "grants"), table(DIALECTS, "| Written | Grants"))
def test_a_dialects_tool_grants_ours(parse, names, grants):
    expected = {"reading": ALIASES["read"], "nothing": set()}.get(grants, set(grants.split(", ")))
    for name in re.findall("`(.+?)`", names):
        assert parse(f"tools: ['{name}']").definition.granted_tools == expected


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/agent.schema.json").read_text())
    hint = "Run: python -m repocrew.agents.schema > docs/agent.schema.json"
    assert published == front_matter_schema(), hint


def test_the_schema_takes_our_examples_and_refuses_mistakes():
    schema = front_matter_schema()
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    starters = [file.read_text() for file in (ROOT / "src/repocrew/agents/starters").iterdir()]
    ours = [text for path, text in EXAMPLES.items() if re.fullmatch(r"\.github/.*\.md", path)]
    for text in starters + ours:
        # Editors read YAML 1.2, in which the key `on` is text. PyYAML would make it `True`.
        header = re.sub(r"(?m)^( +)on:", r'\1"on":', text.split("---\n")[1])
        validator.validate(yaml.safe_load(header))
    for mistake in ({"kind": "coder"}, {"triggers": {"mentoin": True}}, {"max_turns": -1}):
        assert not validator.is_valid(mistake)
