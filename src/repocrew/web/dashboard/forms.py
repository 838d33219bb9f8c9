"""A form is declared once: its fields show a spec as text, and read that text back."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic_core import from_json

from repocrew.agents.spelling import split_list
from repocrew.web.operations.errors import FieldError, Invalid, Refusal

Spec = dict[str, Any]
# The texts of a form's fields, by name. Only a group of checkboxes has more than one.
Texts = dict[str, list[str]]
Control = Literal["line", "number", "password", "area", "select", "flag", "choices"]

_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(?:[,_\s]\d{3})+(?:\.\d+)?")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")


@dataclass(frozen=True)
class Notation:
    """How a value is written as text. `read` raises `ValueError` with a message for the person."""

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


def _number(text: str) -> str:
    """Removes thousands separators. The spec's model checks that the rest is a number."""
    if _DOTTED_THOUSANDS.fullmatch(text):
        raise ValueError("A point marks decimals. Write thousands like `20,000` or `20000`.")
    return re.sub(r"[,_\s]", "", text) if _GROUPED_DIGITS.fullmatch(text) else text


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
    # For a credential, the name of the field that says where it is sent.
    sent_to: str = ""

    @property
    def secret(self) -> bool:
        """A credential is never sent back to the browser."""
        return bool(self.sent_to)

    def texts_for(self, spec: Spec) -> list[str]:
        outer, _, inner = self.name.rpartition(".")
        value = ((spec.get(outer) or {}) if outer else spec).get(inner)
        if value is None or value == {}:
            return []
        if self.control == "flag":
            return ["on"] if value else []
        return self.canonical(value if self.control == "choices" else [self.notation.write(value)])

    def canonical(self, texts: Iterable[str]) -> list[str]:
        """The texts as a browser would send them back, so that untouched ones compare equal."""
        line_break = "\n" if self.control == "area" else ""
        sent = (re.sub(r"\r\n?|\n", line_break, each).replace("\0", "\ufffd") for each in texts)
        return sorted(each for each in sent if each.strip())

    def value_of(self, texts: Sequence[str]) -> Any:
        """Returns None if the field was left blank."""
        if self.control == "flag":
            return bool(texts)
        if self.control == "choices":
            return [each for each in self.options if each in texts]
        if not texts:
            return None
        value = self.notation.read(texts[0])
        return _number(value) if self.control == "number" else value


@dataclass(frozen=True)
class Group:
    title: str
    about: str
    fields: Sequence[Field]


def fields_of(groups: Iterable[Group]) -> list[Field]:
    return [each for group in groups for each in group.fields]


def texts_of(fields: Iterable[Field], spec: Spec) -> Texts:
    return {each.name: each.texts_for(spec) for each in fields}


def values_of(fields: Iterable[Field], texts: Texts) -> Spec:
    values, field_errors = {}, []
    for each in fields:
        try:
            values[each.name] = each.value_of(texts[each.name])
        except ValueError as error:
            field_errors.append(FieldError(field=each.name, message=str(error)))
    if field_errors:
        raise Invalid(*field_errors)
    return values


@dataclass(frozen=True)
class FilledForm:
    """A form as a page shows it."""

    groups: Sequence[Group]
    texts: Texts
    # The texts against which the next save finds what the person changed.
    original: Texts
    refusal: Refusal | None = None

    @classmethod
    def showing(cls, groups: Sequence[Group], spec: Spec) -> Self:
        texts = texts_of(fields_of(groups), spec)
        return cls(groups, texts, texts)

    @property
    def status(self) -> int:
        return self.refusal.status if self.refusal else 200

    @property
    def problems(self) -> list[tuple[Field | None, str]]:
        """Each problem with the field that it is about, or None if the form has no such field."""
        if isinstance(self.refusal, Invalid):
            return [self._with_field(fault) for fault in self.refusal.field_errors]
        return [(None, str(self.refusal))] if self.refusal else []

    def errors_at(self, wanted: Field) -> list[str]:
        errors = [message for place, message in self.problems if place is wanted]
        if wanted.secret and self.texts[wanted.name]:
            errors.append("It is not shown again, so enter it once more.")
        return errors

    def _with_field(self, fault: FieldError) -> tuple[Field | None, str]:
        for each in fields_of(self.groups):
            if f"{fault.field}.".startswith(f"{each.name}."):
                return each, fault.message
        return None, f"`{fault.field}`: {fault.message}"
