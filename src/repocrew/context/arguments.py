"""Argument types that tools share. They accept the mistakes that models often make."""

import json
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints


def _as_list(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            return json.loads(value)
    if isinstance(value, list | tuple):
        return value
    return [] if value == "" else [value]


Listed = BeforeValidator(_as_list)
Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
Prose = Annotated[str, StringConstraints(pattern=r"\S")]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
Names = Annotated[tuple[Title, ...], Listed, Field(max_length=100)]
Number = Annotated[int, Field(gt=0, lt=2**31)]
