"""The base class of the models in a definition, and the field types that they share."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Annotated, Any, ClassVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from repocrew.agents.spelling import fold, quoted, split_if_text, suggestion

MAX_GLOBS = 512
MAX_NAMES = 1000


CommaSeparated = BeforeValidator(split_if_text, json_schema_input_type=list[str] | str)
Names = Annotated[tuple[str, ...], CommaSeparated]


def _valid_globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    # Imported late: most files have no patterns, and `repocrew check` should start quickly.
    from repocrew.text.globs import expand_braces

    expansions = (line for pattern in patterns for line in expand_braces(pattern))
    if len(list(islice(expansions, MAX_GLOBS + 1))) > MAX_GLOBS:
        raise ValueError(f"Give at most {MAX_GLOBS} patterns, counting those that braces make.")
    return patterns


def _valid_path_globs(patterns: tuple[str, ...]) -> tuple[str, ...]:
    from repocrew.text.globs import PathFilter

    PathFilter(patterns)
    return patterns


# Patterns are checked on loading, so that a bad one is reported then and not during an event.
Globs = Annotated[Names, AfterValidator(_valid_globs)]
PathGlobs = Annotated[Globs, AfterValidator(_valid_path_globs)]


def safe_regex(pattern: str, noun: str = "pattern") -> str:
    """Refuses a pattern that could backtrack for long, because it runs in the server."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"The {noun} is not a regular expression: {error}.") from error
    branches = [pattern] if "(" in pattern else pattern.split("|")
    repeats = max(len(re.findall(r"[*+{]|(?<!\()\?", branch)) for branch in branches)
    if repeats > 3 or pattern.count("(") > 3 or re.search(r"\)\s*[*+{]|\(\?[a-z]*x", pattern):
        raise ValueError(f"A {noun} takes at most 3 groups and 3 repeats, and no repeated group.")
    return pattern


def any_spelling(literal: Any, **synonyms: str) -> BeforeValidator:
    """Accept the choices of a `Literal` in any case, with or without hyphens."""
    choices = {fold(choice): choice for choice in get_args(literal)} | synonyms
    return BeforeValidator(
        lambda value: choices.get(fold(value), value) if isinstance(value, str) else value
    )


def key_error(key: str, message: str) -> PydanticCustomError:
    """An error that remembers its key, so that a file's reader can find the line."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


class ConfigModel(BaseModel):
    """A frozen value whose keys match whatever their case, hyphens or underscores."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    # Maps other names, in folded form, to the fields that they stand for.
    synonyms: ClassVar[Mapping[str, str]] = {}

    @classmethod
    @cache
    def spellings(cls) -> Mapping[str, str]:
        """Maps the folded form of each accepted key to the spelling that the docs use."""
        keys = {fold(name): field.alias or name for name, field in cls.model_fields.items()}
        return keys | {other: keys[fold(name)] for other, name in cls.synonyms.items()}

    @classmethod
    def _expand_shorthand(cls, written: Any) -> Any:
        """Turn a short form, such as a bare string, into a map of its fields."""
        return written

    @classmethod
    def _tolerates(cls, key: str, value: object) -> bool:
        """Whether this unknown key is reported in the validation context, instead of raising."""
        return False

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, written: Any, info: ValidationInfo) -> Any:
        written = written if isinstance(written, cls) else cls._expand_shorthand(written)
        if not isinstance(written, dict):
            return written
        values: dict[str, Any] = {}
        for spelt, value in written.items():
            key = cls.spellings().get(fold(str(spelt)))
            if key in values:
                raise key_error(spelt, f"{quoted(key)} is given twice.")
            if key is not None:
                values[key] = value
                continue
            hint = suggestion(str(spelt), cls.spellings().values())
            message = f"Unknown key {quoted(spelt)}.{hint}"
            if not isinstance(info.context, list) or not cls._tolerates(fold(str(spelt)), value):
                raise key_error(spelt, message)
            info.context.append((spelt, message))
        return {key: value for key, value in values.items() if value is not None}
