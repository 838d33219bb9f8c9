import pytest

from repocrew.extensions.mcp.schemas import plain_object

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
BY_ID = {"properties": {"table": TEXT, "key": NUMBER}, "required": ["table", "key"]}
BY_NAME = {"properties": {"table": TEXT, "key": TEXT, "exact": True}, "required": ["table"]}


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_alternatives_become_one_object_that_allows_each(keyword):
    assert plain_object({keyword: [BY_ID, BY_NAME], "not": {}, "$schema": "x"}) == {
        "type": "object",
        "properties": {"table": TEXT, "key": {"anyOf": [NUMBER, TEXT]}, "exact": True},
        "required": ["table"],
    }


def test_references_and_conjunctions_are_followed_even_in_a_circle():
    definitions = {"a": {"allOf": [BY_ID, {"$ref": "#/$defs/a"}, {"$ref": "#/nothing"}]}}
    assert plain_object({"$ref": "#/$defs/a", "$defs": definitions}) == {
        "type": "object",
        "$defs": definitions,
        **BY_ID,
    }


def test_an_array_always_has_items():
    schema = plain_object({"properties": {"tags": {"type": "array"}}})
    assert schema["properties"] == {"tags": {"type": "array", "items": {}}}
