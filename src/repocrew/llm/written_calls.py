"""Tool calls that a model wrote as text, because its server did not turn them into calls."""

import json
import re
from collections.abc import Collection
from typing import Any

from repocrew.llm.context import Json

_MAX_LEAD_IN = 300
_TAG = re.compile(r"^[ \t]*+<tool_call>", re.MULTILINE)
_WRAPPING = re.compile(r"(?:[\s,;]|</?tool_calls?>|```+(?:json|tool_call)?|\[TOOL_CALLS\])*+", re.I)
_START_OF_CALL = re.compile(r'\[?\s*+\{\s*+"name"\s*+:\s*+"([^"]++)"')


def written_calls(text: str, offered: Collection[str]) -> list[Json]:
    """The calls in the usual form, or none unless the text is just calls of offered tools.

    An answer that explains or quotes a call must not run it. Only `<tool_call>` is plain enough
    to count after a few words of introduction.
    """
    tag = _TAG.search(text, 0, _MAX_LEAD_IN)
    position = tag.start() if tag and not re.search("```|~~~", text[: tag.start()]) else 0
    functions: list[Json] = []
    while (position := _after_wrapping(text, position)) < len(text):
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, position)
        except (ValueError, RecursionError):
            if not (broken := _START_OF_CALL.match(text, position)):
                return []
            # Still a call, so that the model is told and the fragment is not posted as an answer.
            functions.append({"name": broken[1], "arguments": text[position:]})
            break
        functions += map(_function, value if isinstance(value, list) else [value])
    if all(isinstance(f.get("name"), str) and f["name"] in offered for f in functions):
        return [{"function": function} for function in functions]
    return []


def _after_wrapping(text: str, position: int) -> int:
    wrapping = _WRAPPING.match(text, position)
    return wrapping.end() if wrapping else position


def _function(value: Any) -> Json:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict):
        return {}
    if not value.keys() <= {"name", "arguments", "parameters", "id", "type"}:
        return {}
    return {"name": value.get("name"), "arguments": value.get("arguments", value.get("parameters"))}
