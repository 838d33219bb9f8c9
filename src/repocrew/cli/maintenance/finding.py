"""One line of `repocrew doctor`."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    text: str


def ok(text: str) -> Finding:
    return Finding("ok", text)


def note(text: str) -> Finding:
    return Finding("note", text)


def fault(cause: object, mend: str = "") -> Finding:
    """`mend` names the setting, unless the cause does so itself."""
    return Finding("FAULT", f"{str(cause).rstrip('.')}." + (f" Check {mend}." if mend else ""))
