"""Holds a simulator's traffic to GitHub's published OpenAPI and webhook schemas.

contract = Contract()
simulator.observers.append(contract)
...
contract.check()
"""

import gc
import json
from functools import cache

from jsonschema import Draft4Validator, Draft202012Validator, validators
from jsonschema.exceptions import best_match

from tests.support.programs import node_package

# GitHub's description lists these paths under another path.
ALIASES = {
    "/repositories/{repository_id}": "/repos/{owner}/{repo}",
    "/repos/{owner}/{repo}/contents": "/repos/{owner}/{repo}/contents/{path}",
}


def _allow_null(schema):
    """Translate OpenAPI 3.0's `nullable` into JSON Schema."""
    if schema.get("nullable") is not True:
        return schema
    del schema["nullable"]
    return {"anyOf": [schema, {"type": "null"}]}


@cache
def description(package):
    path = node_package(f"@octokit/{package}") / "generated" / "api.github.com.json"
    document = json.loads(path.read_bytes(), object_hook=_allow_null)
    if package == "openapi":
        _correct(document["components"]["schemas"])
    # The collector would otherwise walk these millions of objects again and again.
    gc.freeze()
    return document


def _correct(schemas):
    """Correct the places where GitHub's description is wrong."""
    # The description requires an account to be both a user and an enterprise.
    schemas["installation"]["properties"]["account"] = {"$ref": "#/components/schemas/simple-user"}
    # An issue's body may be null, which the description allows everywhere but here.
    schemas["issue-search-result-item"]["properties"]["body"] = {"type": ["string", "null"]}
    # An outdated comment has no line, as the webhook description agrees.
    for name in ("pull-request-review-comment", "review-comment"):
        for field in ("line", "position"):
            schemas[name]["properties"][field] = {"type": ["integer", "null"]}


def _resolved(node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = description("openapi")["components"][section][name]
    return node


@cache
def _caching(validator, package):
    """Return a validator for one package that skips the objects it has already passed."""
    valid = set()

    def check_reference(instance, reference, value, schema):
        if (key := (reference, repr(value))) not in valid:
            errors = list(validator.VALIDATORS["$ref"](instance, reference, value, schema))
            if not errors:
                valid.add(key)
            yield from errors

    return validators.extend(validator, {"$ref": check_reference})


def _violations(validator, package, schema, value):
    rooted = {"allOf": [schema], "components": description(package)["components"]}
    for error in _caching(validator, package)(rooted).iter_errors(value):
        closest = best_match([error])
        yield f"{closest.json_path}: {closest.message[-200:]}"


def _variants(schema):
    yield (schema := _resolved(schema))
    for keyword in ("oneOf", "anyOf", "allOf"):
        for variant in schema.get(keyword, []):
            yield from _variants(variant)


def _unknown_fields(schemas, value):
    """Yield undeclared fields, since the schemas would accept even a misspelt one."""
    variants = [variant for schema in schemas for variant in _variants(schema)]
    if isinstance(value, list):
        for item in value:
            yield from _unknown_fields([v["items"] for v in variants if "items" in v], item)
    elif isinstance(value, dict):
        for name, inner in value.items():
            known = [v["properties"][name] for v in variants if name in v.get("properties", {})]
            yield from _unknown_fields(known, inner) if known else [f"unknown field {name}"]


def _request_faults(operation, exchange):
    names = {_resolved(parameter)["name"] for parameter in operation.get("parameters", [])}
    yield from (f"unknown parameter {name}" for name in exchange.query.keys() - names)
    body = json.loads(exchange.request or b"{}")
    described = operation.get("requestBody")
    if described is None:
        yield from ["takes no body"] if body else []
    elif body or described.get("required"):
        schema = described["content"]["application/json"]["schema"]
        yield from _violations(Draft4Validator, "openapi", schema, body)
        yield from _unknown_fields([schema], body)


def _response_faults(operation, exchange):
    described = operation["responses"].get(str(exchange.status))
    if described is None:
        # The description leaves out many of the errors and redirects that GitHub gives.
        yield from ["undocumented status"] if exchange.status < 300 else []
        return
    schema = _resolved(described).get("content", {}).get("application/json", {}).get("schema")
    if schema and exchange.content_type == "application/json":
        body = json.loads(exchange.response)
        if exchange.status == 422:
            # GitHub gives both forms of validation error, whichever the operation names.
            forms = ("validation-error", "validation-error-simple")
            schema = {"anyOf": [{"$ref": f"#/components/schemas/{form}"} for form in forms]}
        yield from _violations(Draft4Validator, "openapi", schema, body)


def exchange_faults(exchange):
    template = ALIASES.get(exchange.template, exchange.template)
    operation = description("openapi")["paths"].get(template, {}).get(exchange.method.lower(), {})
    if operation.get("operationId") != exchange.operation:
        yield f"GitHub's operation at {template} is {operation.get('operationId')}"
        return
    if exchange.status < 300:
        yield from (f"request {fault}" for fault in _request_faults(operation, exchange))
    yield from (f"{exchange.status} {fault}" for fault in _response_faults(operation, exchange))


def delivery_faults(event, payload):
    name = "-".join(filter(None, [event, payload.get("action")])).replace("_", "-")
    content = description("openapi-webhooks")["webhooks"][name]["post"]["requestBody"]["content"]
    schema = content["application/json"]["schema"]
    return _violations(Draft202012Validator, "openapi-webhooks", schema, payload)


class Contract:
    """Records traffic as it passes and validates it later, so that it slows no request."""

    def __init__(self):
        self.exchanges = []
        self.deliveries = []

    def exchanged(self, exchange):
        self.exchanges.append(exchange)

    def delivered(self, event, payload):
        self.deliveries.append((event, json.loads(payload)))

    def check(self):
        """Fail if any traffic since the last check broke GitHub's schemas."""
        exchanges, self.exchanges = self.exchanges, []
        deliveries, self.deliveries = self.deliveries, []
        # A test that polls repeats one exchange many times over.
        distinct = {repr(exchange): exchange for exchange in exchanges}.values()
        faults = {f"{e.operation}: {fault}" for e in distinct for fault in exchange_faults(e)} | {
            f"{event}.{payload.get('action', '')}: {fault}"
            for event, payload in deliveries
            for fault in delivery_faults(event, payload)
        }
        assert not faults, "Not as GitHub's schemas say:\n" + "\n".join(sorted(faults))
