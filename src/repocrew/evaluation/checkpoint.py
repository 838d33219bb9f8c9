"""Keeps the scored cases of an unfinished run, so that the same command can resume it."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from repocrew.evaluation.results import CaseResult


class Checkpoint:
    def __init__(self, *identity: object) -> None:
        """`identity` is everything that affects the results. If it changes, the run starts anew."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        name = hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]
        self._file = cache / "repocrew" / "eval" / f"{name}.jsonl"

    def load(self) -> dict[int, CaseResult]:
        """Keyed by the cases' numbers."""
        # Findings quote private code, so the folder is the user's alone.
        self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        results = {}
        for line in self._file.read_bytes().split(b"\n") if self._file.exists() else ():
            # A killed process can leave half a line. That case is run again.
            with suppress(ValidationError):
                result = CaseResult.model_validate_json(line)
                results[result.number] = result
        return results

    def add(self, result: CaseResult) -> None:
        with self._file.open("ab") as file:
            file.write(b"\n" + result.model_dump_json().encode())

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)
