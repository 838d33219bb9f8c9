"""The API's description, from the models that validate its requests and shape its answers."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from repocrew import __version__
from repocrew.web.api.endpoint import PREFIX, Endpoint
from repocrew.web.api.guards import Error

Json = dict[str, Any]

# Generated clients name their classes after the schemas, so a renamed class keeps its old name.
_RELEASED_NAMES = {
    "Answer": "Answer-Output",
    "FieldError": "Fault",
    "Reject": "Answer-Input",
    "SideCall": "Aside",
    "TranscriptEvent": "Event",
    "TranscriptEvents": "Events",
}


class _WithReleasedNames(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        return super().normalize_name(_RELEASED_NAMES.get(name, name))


def describe(endpoints: Sequence[Endpoint]) -> Json:
    uses: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Error, "serialization")]
    for each in endpoints:
        if each.method != "GET":
            uses += [(model, "validation") for model in (each.request_model, each.spec) if model]
        if each.response_model:
            uses.append((each.response_model, "serialization"))
    refs, schemas = models_json_schema(
        uses, ref_template="#/components/schemas/{model}", schema_generator=_WithReleasedNames
    )
    for name in _RELEASED_NAMES.values():
        schemas["$defs"][name]["title"] = name.partition("-")[0]
    paths: dict[str, Json] = {}
    for each in endpoints:
        paths.setdefault(PREFIX + each.path, {})[each.method.lower()] = _operation(each, refs)
    return {
        "openapi": "3.1.0",
        "info": {"title": "repocrew", "version": __version__},
        "security": [{"adminToken": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"adminToken": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, refs: Mapping[Any, Json]) -> Json:
    success: Json = {"description": HTTPStatus(endpoint.status).phrase}
    if endpoint.response_model:
        success |= _json(refs[endpoint.response_model, "serialization"])
    refusal = {"description": "Nothing was changed.", **_json(refs[Error, "serialization"])}
    description: Json = {
        "summary": endpoint.summary,
        "operationId": "_".join([endpoint.method.lower(), *re.findall(r"\w+", endpoint.path)]),
        "parameters": _parameters(endpoint),
        "responses": {str(endpoint.status): success, "default": refusal},
    }
    if endpoint.request_model and endpoint.method != "GET":
        schema = refs[endpoint.request_model, "validation"]
        if endpoint.spec:
            schema = schema | {"properties": {"spec": refs[endpoint.spec, "validation"]}}
        required = any(
            field.is_required() for field in endpoint.request_model.model_fields.values()
        )
        description["requestBody"] = {"required": required, **_json(schema)}
    endpoint.extend_openapi(description)
    return description


def _parameters(endpoint: Endpoint) -> list[Json]:
    kind = "integer" if endpoint.has_session_id else "string"
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": kind}}
        for name in re.findall(r"{(\w+)}", endpoint.path)
    ]
    if endpoint.request_model and endpoint.method == "GET":
        fields = endpoint.request_model.model_json_schema()["properties"]
        parameters += [{"name": name, "in": "query", "schema": s} for name, s in fields.items()]
    return parameters


def _json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
