"""The SDK's own checker, against the jsonschema package."""

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repocrew.sdk._schema import schema_errors

NAMES = st.sampled_from("ab")
SCALARS = st.sampled_from([None, True, False, 0, 1, 1.0, 1.5, 2, "", "a", "ab"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner), max_leaves=4
)
TYPES = st.sampled_from(["null", "boolean", "integer", "number", "string", "array", "object"])
BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems"


def _with_keywords(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    keywords = {
        "type": TYPES | st.lists(TYPES, min_size=1, max_size=2, unique=True),
        "enum": st.lists(SCALARS, max_size=3),
        "const": SCALARS,
        "pattern": st.sampled_from(["b", "^a$"]),
        "required": st.lists(NAMES, unique=True),
        "properties": st.dictionaries(NAMES, inner),
        **dict.fromkeys(["items", "additionalProperties"], inner),
        **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several),
        **dict.fromkeys(BOUNDS.split(), st.integers(0, 2)),
    }
    pairs = st.one_of(*(st.tuples(st.just(name), values) for name, values in keywords.items()))
    return st.lists(pairs, max_size=2).map(dict)


@settings(max_examples=300)
@given(st.recursive(st.booleans(), _with_keywords, max_leaves=4), st.lists(VALUES, max_size=8))
def test_it_agrees_with_jsonschema(schema, values):
    reference = jsonschema.Draft202012Validator(schema)
    for value in values:
        assert (not list(schema_errors(value, schema))) == reference.is_valid(value)


def test_a_reference_is_followed_within_the_schema_and_no_further():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    schema = {"$defs": {"Node": node}, "items": {"$ref": "#/$defs/Node"}}
    assert list(schema_errors([{"next": {"next": 1}}], schema)) == [
        "$[0].next.next must be of type object."
    ]
    with pytest.raises(ValueError, match="only to its own parts"):
        list(schema_errors(1, {"$ref": "other.json"}))
