"""A form is declared once: its fields show a spec as text, and read that text back."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from multidict import MultiDict
from pydantic_core import from_json

from repocrew.agents.spelling import split_list
from repocrew.web.operations.errors import Fault, Invalid, Refusal

Spec = dict[str, Any]
Control = Literal["line", "number", "password", "area", "select", "flag", "choices"]


@dataclass(frozen=True)
class Notation:
    """How a value is written in a box. `read` raises `ValueError` with words for the person."""

    write: Callable[[Any], str]
    read: Callable[[str], Any]


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def pairs_of(text: str, separator: str, example: str) -> dict[str, str]:
    parts = [line.partition(separator) for line in lines_of(text)]
    if not all(found for _, found, _ in parts):
        raise ValueError(f"Write one a line, like `{example}`.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _plain(value: object) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return ", ".join(value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _json_object(text: str) -> Spec:
    try:
        value = from_json(text)
    except ValueError as error:
        raise ValueError(f"This is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise ValueError("Write a JSON object, in braces.")
    return value


PLAIN = Notation(_plain, str.strip)
VERBATIM = Notation(str, str)
COMMAS = Notation(_plain, split_list)
LINES = Notation("\n".join, lines_of)
JSON = Notation(lambda value: json.dumps(value, indent=2, ensure_ascii=False), _json_object)


@dataclass(frozen=True)
class Field:
    # Its key in the spec. `outer.inner` reaches into an object.
    name: str
    label: str
    control: Control = "line"
    hint: str = ""
    notation: Notation = PLAIN
    options: Mapping[str, str] = field(default_factory=dict)
    rows: int = 3
    required: bool = False
    wide: bool = False
    # What was typed is never sent back to the browser.
    secret: bool = False

    def texts_for(self, spec: Spec) -> list[str]:
        outer, _, inner = self.name.rpartition(".")
        value = ((spec.get(outer) or {}) if outer else spec).get(inner)
        if value is None or value == {}:
            return []
        if self.control == "flag":
            return ["on"] if value else []
        return list(value) if self.control == "choices" else [self.notation.write(value)]

    def value_in(self, texts: MultiDict[str]) -> Any:
        """None if it was left blank."""
        if self.control == "flag":
            return self.name in texts
        if self.control == "choices":
            return texts.getall(self.name, [])
        text = texts.get(self.name, "")
        return self.notation.read(text) if text.strip() else None


@dataclass(frozen=True)
class Group:
    title: str
    about: str
    fields: Sequence[Field]


def fields_of(groups: Iterable[Group]) -> list[Field]:
    return [each for group in groups for each in group.fields]


def texts_of(fields: Iterable[Field], spec: Spec) -> MultiDict[str]:
    return MultiDict([(each.name, text) for each in fields for text in each.texts_for(spec)])


def spec_of(fields: Iterable[Field], texts: MultiDict[str]) -> Spec:
    """Without the fields that were left blank."""
    spec: Spec = {}
    faults = []
    for each in fields:
        try:
            value = each.value_in(texts)
        except ValueError as error:
            faults.append(Fault(field=each.name, message=str(error)))
            continue
        if value is not None:
            outer, _, inner = each.name.rpartition(".")
            (spec.setdefault(outer, {}) if outer else spec)[inner] = value
    if faults:
        raise Invalid(*faults)
    return spec


@dataclass(frozen=True)
class Filled:
    """A form as a page shows it."""

    groups: Sequence[Group]
    texts: MultiDict[str]
    refusal: Refusal | None = None

    @property
    def status(self) -> int:
        return self.refusal.status if self.refusal else 200

    @property
    def problems(self) -> list[tuple[Field | None, str]]:
        """Each with the field that it is about, if the form has that one."""
        if isinstance(self.refusal, Invalid):
            return [self._placed(fault) for fault in self.refusal.faults]
        return [(None, str(self.refusal))] if self.refusal else []

    def errors_at(self, wanted: Field) -> list[str]:
        errors = [message for place, message in self.problems if place is wanted]
        was_dropped = wanted.secret and self.texts.get(wanted.name)
        return [*errors, "It is not shown again, so enter it once more."] if was_dropped else errors

    def _placed(self, fault: Fault) -> tuple[Field | None, str]:
        for each in fields_of(self.groups):
            if f"{fault.field}.".startswith(f"{each.name}."):
                return each, fault.message
        return None, f"`{fault.field}`: {fault.message}"
