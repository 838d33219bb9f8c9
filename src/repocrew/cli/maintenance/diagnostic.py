"""One line of `repocrew doctor`."""

from typing import Literal, NamedTuple


class Diagnostic(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    text: str


def ok(text: str) -> Diagnostic:
    return Diagnostic("ok", text)


def note(text: str) -> Diagnostic:
    return Diagnostic("note", text)


def fault(cause: object, mend: str = "") -> Diagnostic:
    """`mend` names the setting, unless the cause does so itself."""
    return Diagnostic("FAULT", f"{str(cause).rstrip('.')}." + (f" Check {mend}." if mend else ""))
