import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from repocrew.context.errors import ToolError
from repocrew.tools.builtin import BUILT_IN


@pytest.mark.parametrize("tool", BUILT_IN.values(), ids=BUILT_IN)
def test_a_declaration_is_plain_enough_for_any_endpoint(tool):
    function = tool.declaration["function"]

    Draft202012Validator.check_schema(function["parameters"])
    assert function["description"]
    assert all("type" in each for each in function["parameters"]["properties"].values())
    assert not any(word in json.dumps(function) for word in ("$ref", "anyOf", '"default"'))


def test_the_docs_give_each_tool_with_its_arguments():
    page = (Path(__file__).parents[2] / "docs/tools.md").read_text()
    documented = dict(re.findall(r"`(\w+)\(([\w, ]+)\)`", page))

    for name, tool in BUILT_IN.items():
        arguments = ", ".join(tool.declaration["function"]["parameters"]["properties"])
        assert documented.get(name) == arguments if arguments else f"`{name}`" in page, name


def test_a_finding_is_declared_with_its_fields():
    parameters = BUILT_IN["submit_review"].declaration["function"]["parameters"]["properties"]
    finding = parameters["comments"]["items"]

    assert parameters["event"]["enum"] == ["COMMENT", "REQUEST_CHANGES", "APPROVE"]
    assert finding["required"] == ["path", "line", "body"]
    assert list(finding["properties"])[3:] == [
        "start_line",
        "side",
        "suggestion",
        "severity",
        "code",
    ]


@pytest.mark.parametrize(
    "comments",
    [
        [{"path": "a.py", "line": "3", "body": "Wrong.", "side": None, "severity": "high"}],
        {"path": "a.py", "line": 3, "body": "Wrong.", "side": "right", "suggestion": ""},
        '[{"path": "a.py", "line": 3.0, "body": "Wrong."}]',
    ],
)
def test_sloppy_arguments_are_understood(comments):
    parsed = BUILT_IN["submit_review"].parse({"comments": comments, "event": None, "resolved": ""})

    [finding] = parsed["comments"]
    assert (finding.line, finding.side, finding.suggestion) == (3, "RIGHT", None)
    assert (parsed["event"], parsed["resolved"]) == ("COMMENT", ())


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("post_comment", {"body": " \n"}, "body: "),
        ("post_comment", {"body": "Hello", "repo": "other/x"}, "takes body, number"),
        ("submit_review", {"comments": [{"path": "a.py"}]}, r"comments\.0\.body: Field required"),
        ("submit_review", {"event": "MERGE"}, "'COMMENT', 'REQUEST_CHANGES' or 'APPROVE'"),
        ("get_issue", {"number": 2**40}, "number: "),
        ("close", {"number": 2}, "takes no arguments"),
    ],
)
def test_wrong_arguments_are_named(name, arguments, complaint):
    with pytest.raises(ToolError, match=complaint):
        BUILT_IN[name].parse(arguments)
