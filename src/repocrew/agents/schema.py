"""The front matter's JSON Schema, for editors. `python -m repocrew.agents.schema` prints it."""

import json
from typing import Any, get_args

from repocrew.agents import toolset
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files.dialects.translations import PERMISSION_MODES, SANDBOX_MODES
from repocrew.agents.review_options import ReviewEffort

Schema = dict[str, Any]


def _closed_map(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _also(field: Schema, *shapes: Schema) -> Schema:
    """A field that a file may write in more shapes than the definition holds."""
    notes = {key: field.pop(key) for key in ("description", "default") if key in field}
    return notes | {"anyOf": [field, *shapes]}


def front_matter_schema() -> Schema:
    schema = AgentDefinition.model_json_schema()
    fields, parts = schema["properties"], schema["$defs"]
    for generated in (schema, *parts.values()):
        for field in generated.get("properties", {}).values():
            field.pop("title", None)
    del fields["handle"], fields["instructions"], schema["required"]

    text, empty = {"type": "string"}, {"type": "null"}
    texts = {"type": "array", "items": text}
    # Other dialects' names are valid too, so ours are offered and not enforced.
    tools = {"type": "array", "items": {"anyOf": [{"enum": sorted(toolset.ALL_TOOLS)}, text]}}
    for key in ("tools", "disallowedTools"):
        fields[key]["anyOf"] = [tools, text]
    fields["tools"]["anyOf"].append({"type": "object", "additionalProperties": {"type": "boolean"}})

    triggers = parts["Triggers"]["properties"]
    triggers["pull_request"] = _also(triggers["pull_request"], {"type": "object"})
    triggers["workflow_failure"] = _also(triggers["workflow_failure"], text, texts)
    timed = _closed_map(cron={"anyOf": [text, texts]}, timezone=text)
    triggers["schedule"] = _also(
        triggers["schedule"], text, timed, {"type": "array", "items": timed}
    )
    parts["Triggers"]["properties"] = {key: _also(own, empty) for key, own in triggers.items()}
    one = {"anyOf": [{"enum": list(triggers)}, {"$ref": "#/$defs/Triggers"}]}
    servers = dict(fields["mcpServers"])
    fields |= {
        "triggers": _also(fields["triggers"], text, {"type": "array", "items": one}),
        "trigger": _also(fields["trigger"], {"enum": ["off", "everyone"]}),
        "review": _also(fields["review"], {"enum": list(get_args(ReviewEffort))}),
        "model": _also(fields["model"], texts, _closed_map(provider=text, model=text)),
        "mcpServers": _also(fields["mcpServers"], {"type": "array", "items": servers}),
        "budget": {"type": "object", "description": "`max_tokens` and `max_cost_cents`."},
        "permissions": _closed_map(contents={"enum": ["read", "write"]}),
        "permission": {"type": ["object", "string"], "description": "opencode's rules for tools."},
        "permissionMode": {"enum": list(PERMISSION_MODES)},
        "sandbox_mode": {"enum": list(SANDBOX_MODES)},
    }
    return schema | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The front matter of a repocrew agent file",
        # Keys have too many valid spellings to list. `repocrew check` finds the misspelt ones.
        "additionalProperties": True,
    }


if __name__ == "__main__":
    print(json.dumps(front_matter_schema(), indent=2))
