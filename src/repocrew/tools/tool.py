"""A tool is declared once: its signature and docstring give both its schema and its validation."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from repocrew.agents.toolset import TRAITS, ToolTraits
from repocrew.context.errors import ToolError
from repocrew.llm.messages import ToolDeclaration

Json = dict[str, Any]
# Takes the `SessionContext`, then the call's arguments by name.
Action = Callable[..., Awaitable[str]]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    action: Action
    traits: ToolTraits
    # Called like `action`. It refuses a call that could not work, or shows what it would do.
    preview: Action | None = None
    # Set for a tool that validates its own arguments. Others use the signature of `action`.
    schema: Json | None = None
    # An MCP tool's name on its server. `name` differs from it if endpoints would refuse it.
    declared_name: str | None = None

    @property
    def writes(self) -> bool:
        return self.traits.effect == "write"

    @cached_property
    def declaration(self) -> ToolDeclaration:
        parameters = self.schema or _compact(self._arguments.model_json_schema())
        return {
            "type": "function",
            "function": {
                "name": self.name,
                "description": self.description,
                "parameters": parameters,
            },
        }

    def parse(self, arguments: Json) -> Json:
        if self.schema:
            return arguments
        try:
            return dict(self._arguments.model_validate(_without_nulls(arguments)))
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10]]
            accepted = ", ".join(self._arguments.model_fields) or "no arguments"
            raise ToolError(f"{'; '.join(problems)}. {self.name} takes {accepted}.") from None

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.action).parameters.values()
        fields: Json = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in parameters
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        return create_model(self.name, __config__=config, **fields)


def tool(*, preview: Action | None = None) -> Callable[[Action], Tool]:
    """Declares a built-in tool. Its traits are its row in `agents.toolset.TRAITS`."""

    def declare(action: Action) -> Tool:
        description = " ".join((action.__doc__ or "").split())
        return Tool(action.__name__, description, action, TRAITS[action.__name__], preview)

    return declare


def _without_nulls(value: Any) -> Any:
    """Many models send null for an argument that they mean to leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _compact(schema: Json, definitions: Json | None = None) -> Json:
    """Removes references and unions, which some endpoints refuse, and text that wastes tokens."""
    definitions = definitions or schema.get("$defs", {})
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        rest = {key: value for key, value in schema.items() if key != "anyOf"}
        return _compact(schema["anyOf"][0] | rest, definitions)
    kept: Json = {
        key: schema[key] for key in ("type", "description", "enum", "required") if key in schema
    }
    if "items" in schema:
        kept["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        named = schema["properties"].items()
        kept["properties"] = {name: _compact(each, definitions) for name, each in named}
    return kept
