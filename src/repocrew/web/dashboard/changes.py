"""Applies only what a person changed in a form, so that a stale page undoes nobody's work.

A form carries the texts that it began with. A field whose text still equals those is left as it
is stored now. A field that both this person and someone else have changed is a conflict.
"""

import copy
from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from repocrew.web.dashboard.forms import (
    Field,
    FilledForm,
    Group,
    Spec,
    Texts,
    fields_of,
    texts_of,
    values_of,
)
from repocrew.web.operations.errors import FieldError, Invalid, Refusal

ORIGINAL = "original"
MAX_QUOTED = 2_000
_TEXTS = TypeAdapter(Texts)


class EditConflict(Invalid):
    status = 409


class FormChanges:
    """A form that was sent, compared with the spec that is stored now."""

    def __init__(self, groups: Sequence[Group], sent: Texts, stored: Spec) -> None:
        fields = fields_of(groups)
        self._groups = groups
        self._stored = stored
        self._current = texts_of(fields, stored)
        self._original = self._current | _original_in(sent)
        self._typed = {each.name: each.canonical(sent.get(each.name, ())) for each in fields}
        self._changed = [f for f in fields if self._typed[f.name] != self._original[f.name]]

    def values(self) -> Spec:
        """The new value of each changed field, by its name. A field left blank has None."""
        if conflicts := [fault for each in self._changed if (fault := self._conflict(each))]:
            raise EditConflict(*conflicts)
        return values_of(self._changed, self._typed)

    def applied(self) -> Spec:
        """The stored spec with the changes. A blank field is left out, and so gets its default."""
        spec = copy.deepcopy(self._stored)
        for name, value in self.values().items():
            _assign(spec, name, value)
        return spec

    def refused(self, refusal: Refusal) -> FilledForm:
        """The form to show again: what is stored now, with this person's changes on top."""
        changed = {each.name for each in self._changed}
        # A conflict's field takes the stored text as its original, so that saving again succeeds.
        shown = (
            {f.field for f in refusal.field_errors} if isinstance(refusal, EditConflict) else set()
        )
        texts = self._current | {name: self._typed[name] for name in changed}
        original = self._current | {name: self._original[name] for name in changed - shown}
        return FilledForm(self._groups, texts, original, refusal)

    def _conflict(self, field: Field) -> FieldError | None:
        name, current = field.name, self._current[field.name]
        if current not in (self._original[name], self._typed[name]):
            now = f"`{', '.join(current)[:MAX_QUOTED]}`" if current else "blank or off"
            message = f"It was changed to {now} while you were editing. Save again to replace that."
            return FieldError(field=name, message=message)
        if field.sent_to and self._current[field.sent_to] != self._original[field.sent_to]:
            message = f"`{field.sent_to}` was changed while you were editing, so check it first."
            return FieldError(field=name, message=message)
        return None


def _original_in(sent: Texts) -> Texts:
    """A script may leave out the original texts. Its form is then compared with what is stored."""
    try:
        return _TEXTS.validate_json(next(iter(sent.get(ORIGINAL, ())), "{}"))
    except ValidationError:
        raise Invalid.at(ORIGINAL, "The form is damaged. Load its page again.") from None


def _assign(spec: Spec, name: str, value: object) -> None:
    key, _, rest = name.partition(".")
    if rest:
        inner = spec.get(key) or {}
        _assign(inner, rest, value)
        value = inner if any(each is not None for each in inner.values()) else None
    if value is None:
        spec.pop(key, None)
    else:
        spec[key] = value
