"""Turns an agent's function into a tool, described by its signature and docstring."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from repocrew.sdk._channel import Json
from repocrew.sdk._errors import ForgeError
from repocrew.sdk._schema import schema_errors

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


class Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        hints, parameters = get_type_hints(function), inspect.signature(function).parameters
        properties = {}
        for name, parameter in parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"A model cannot give {self.name}() its `{parameter}` by name.")
            properties[name] = _schema_of(hints.get(name, Any))
        self.parameters: Json = {
            "type": "object",
            "properties": properties,
            "required": [name for name, each in parameters.items() if each.default is each.empty],
        }

    async def __call__(self, /, **arguments: Any) -> str:
        if fault := next(
            schema_errors(arguments, self.parameters | {"additionalProperties": False}), ""
        ):
            raise ForgeError(f"Wrong arguments: {fault}")
        result = self._function(**arguments)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, str):
            return result
        return json.dumps(result, ensure_ascii=False, default=str)


def _schema_of(hint: Any) -> Json:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return {}
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin is Literal:
        types = {type(each) for each in arguments}
        return {**(_schema_of(*types) if len(types) == 1 else {}), "enum": list(arguments)}
    if origin in (Union, UnionType):
        return {"anyOf": [_schema_of(each) for each in arguments]}
    if origin in (list, Sequence):
        return {"type": "array", "items": _schema_of(arguments[0] if arguments else Any)}
    if origin in (dict, Mapping):
        values = _schema_of(arguments[1] if arguments else Any)
        return {"type": "object", "additionalProperties": values}
    raise TypeError(
        f"A model cannot give a {hint}. Use str, int, float, bool, Literal, list, dict and unions."
    )
