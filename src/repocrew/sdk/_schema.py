"""Checks JSON against the usual keywords of JSON Schema.

This runs in the sandbox, because a repository's patterns must never run in the server.
"""

import json
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any] | bool

_TYPES = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}
_BOUNDS = {
    "number": {
        "minimum": operator.ge,
        "maximum": operator.le,
        "exclusiveMinimum": operator.gt,
        "exclusiveMaximum": operator.lt,
    },
    "string": {"minLength": operator.ge, "maxLength": operator.le},
    "array": {"minItems": operator.ge, "maxItems": operator.le},
}


def schema_errors(value: Any, schema: Schema, root: Any = None, path: str = "$") -> Iterator[str]:
    """Yield a message for the model about each way in which the value breaks the schema."""
    root = root or schema
    if isinstance(schema, bool):
        yield from () if schema else [f"{path} is not allowed."]
        return
    yield from (f"{path} must {demand}." for demand in _unmet(value, schema))
    referred = [_resolve(schema["$ref"], root)] if "$ref" in schema else []
    for part in [*referred, *schema.get("allOf", ())]:
        yield from schema_errors(value, part, root, path)
    for keyword in ("anyOf", "oneOf"):
        found = [
            next(schema_errors(value, each, root, path), "") for each in schema.get(keyword, ())
        ]
        if found and all(found):
            yield " Or: ".join(found)
        elif keyword == "oneOf" and found.count("") > 1:
            yield f"{path} must fit only one of its alternatives."
    for step, member, part in _members(value, schema):
        yield from schema_errors(member, part, root, path + step)


def _unmet(value: Any, schema: Mapping[str, Any]) -> Iterator[str]:
    kind = _TYPES.get(type(value), "number")
    wanted = schema.get("type", kind)
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if kind not in wanted and not (kind == "number" and "integer" in wanted and value % 1 == 0):
        yield f"be of type {' or '.join(wanted)}"
    for choices in (schema.get("enum"), [schema["const"]] if "const" in schema else None):
        if choices is not None and not any(_same(value, choice) for choice in choices):
            yield f"be one of {json.dumps(choices, ensure_ascii=False)}"
    for keyword, holds in _BOUNDS.get(kind, {}).items():
        size = value if kind == "number" else len(value)
        if keyword in schema and not holds(size, schema[keyword]):
            yield f"keep to {keyword} {schema[keyword]}"
    if kind == "string" and not re.search(schema.get("pattern", ""), value):
        yield f"match {schema['pattern']}"
    if kind == "object":
        yield from (f"have {name!r}" for name in schema.get("required", ()) if name not in value)


def _members(value: Any, schema: Mapping[str, Any]) -> Iterator[tuple[str, Any, Schema]]:
    if isinstance(value, dict):
        named, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        for name, member in value.items():
            yield f".{name}", member, named.get(name, others)
    if isinstance(value, list):
        first, others = dict(enumerate(schema.get("prefixItems", ()))), schema.get("items", True)
        for index, member in enumerate(value):
            yield f"[{index}]", member, first.get(index, others)


def _same(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _resolve(reference: str, root: Any) -> Any:
    start, *steps = reference.split("/")
    if start != "#":
        raise ValueError(f"A schema may refer only to its own parts, not to {reference}.")
    for step in steps:
        root = root[step.replace("~1", "/").replace("~0", "~")]
    return root
