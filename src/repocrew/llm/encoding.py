"""JSON as it travels to and from a model, which can hold half of a surrogate pair."""

import json
from io import StringIO
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json


def encode(value: object) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:
        return to_json(well_formed(value))


def decode(text: str | bytes) -> Any:
    """Raises ValueError, also for NaN and for nesting too deep to store."""
    try:
        return well_formed(json.loads(text))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def well_formed(value: object) -> Any:
    """A plain copy with lone surrogates replaced. Text collected in a `StringIO` is joined."""
    text = json.dumps(value, ensure_ascii=False, default=StringIO.getvalue)
    repaired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return from_json(repaired, allow_inf_nan=False)
