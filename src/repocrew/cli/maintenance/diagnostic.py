"""What `repocrew doctor` finds, and how it is printed."""

import json
import platform
from collections.abc import Callable
from typing import Literal, NamedTuple

from repocrew import __version__
from repocrew.cli.terminal import say
from repocrew.text.plural import plural


class Diagnostic(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    text: str


def ok(text: str) -> Diagnostic:
    return Diagnostic("ok", text)


def note(text: str) -> Diagnostic:
    return Diagnostic("note", text)


def fault(cause: object, to_check: str = "") -> Diagnostic:
    """`to_check` names the setting that is likely to be wrong, if the cause does not."""
    advice = f" Check {to_check}." if to_check else ""
    return Diagnostic("FAULT", f"{str(cause).rstrip('.')}.{advice}")


class DoctorReport:
    """Prints each diagnostic as it is found, or all of them as JSON at the end."""

    def __init__(self, redact: Callable[[str], str], *, as_json: bool) -> None:
        self.faults = 0
        self._redact = redact
        self._as_json = as_json
        self._checks: list[dict[str, str]] = []

    def add(self, part: str, diagnostic: Diagnostic) -> None:
        level, text = diagnostic.level, self._redact(diagnostic.text)
        self.faults += level == "FAULT"
        self._checks.append({"part": part, "level": level.lower(), "text": text})
        if not self._as_json:
            say(f"{level:<5}  {part:<10}  {text}")

    def finish(self) -> None:
        if self._as_json:
            versions = {"repocrew": __version__, "python": platform.python_version()}
            report = {"ok": not self.faults, **versions, "checks": self._checks}
            say(*json.dumps(report, indent=2).splitlines())
        elif self.faults:
            say("", f"{plural(self.faults, 'fault')}.")
        else:
            say("", "All is well.")
