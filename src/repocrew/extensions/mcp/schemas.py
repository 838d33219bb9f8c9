"""An MCP tool's input schema in a shape that model endpoints accept.

MCP allows any JSON Schema. Endpoints want a plain object at the top, and refuse the whole request
if one tool has anything else. The server still checks the arguments against the real schema.
"""

from typing import Any

from repocrew.tools.tool import Json

_ALTERNATIVES = ("anyOf", "oneOf")
_REFUSED_AT_TOP = {*_ALTERNATIVES, "allOf", "not", "if", "then", "else", "enum", "const", "$ref"}


def plain_object(schema: Json) -> Json:
    properties, required = _members(schema, schema, set())
    rest = {k: v for k, v in schema.items() if k not in {*_REFUSED_AT_TOP, "$schema", "required"}}
    plain = rest | {"type": "object", "properties": properties}
    return dict(_with_items(plain | ({"required": required} if required else {})))


def _members(schema: Any, root: Json, followed: set[str]) -> tuple[Json, list[str]]:
    """Every property that any branch has, and those that all branches require."""
    if not isinstance(schema, dict):
        return {}, []
    own = schema.get("properties")
    properties: Json = dict(own) if isinstance(own, dict) else {}
    required = [name for name in _list(schema.get("required")) if isinstance(name, str)]
    for part in (_target(schema.get("$ref"), root, followed), *_list(schema.get("allOf"))):
        more, also_required = _members(part, root, followed)
        properties, required = more | properties, required + also_required
    for keyword in _ALTERNATIVES:
        branches = [_members(each, root, followed) for each in _list(schema.get(keyword))]
        for name in dict.fromkeys(name for more, _ in branches for name in more):
            shapes = [more[name] for more, _ in branches if name in more]
            distinct = [shape for at, shape in enumerate(shapes) if shape not in shapes[:at]]
            properties.setdefault(name, distinct[0] if len(distinct) == 1 else {"anyOf": distinct})
        if branches:
            required += [n for n in branches[0][1] if all(n in names for _, names in branches)]
    return properties, list(dict.fromkeys(required))


def _target(reference: object, root: Json, followed: set[str]) -> object:
    """Each reference is followed once, since they may lead in a circle."""
    if not isinstance(reference, str) or not reference.startswith("#/") or reference in followed:
        return None
    followed.add(reference)
    found: object = root
    for key in reference.split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _with_items(schema: Any) -> Any:
    """OpenAI refuses an array that does not say what it holds."""
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    missing: Json = {"items": {}} if schema.get("type") == "array" else {}
    return missing | {key: _with_items(value) for key, value in schema.items()}
