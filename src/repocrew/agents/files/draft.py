"""An agent's definition while its header is being translated."""

from dataclasses import dataclass, field
from typing import Any

from repocrew.agents.files.header import ProblemCollector, Setting
from repocrew.agents.spelling import fold, quoted, suggestion


@dataclass
class DefinitionDraft:
    """Collects a definition's fields, and remembers which setting each came from."""

    strict: bool
    problems: ProblemCollector
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Setting] = field(default_factory=dict)
    may_change_branches: bool = True
    # Whether the file has keys that only gh-aw has, and so gets gh-aw's defaults.
    is_gh_aw: bool = False

    def put(self, key: str, value: Any, origin: Setting) -> None:
        self.values[key], self.origins[key] = value, origin

    def put_once(self, key: str, value: Any, origin: Setting) -> None:
        if key in self.values:
            self.problems.error(origin, f"{quoted(key)} is given twice.", key)
        self.put(key, value, origin)

    def choice(self, setting: Setting, choices: Any) -> str | None:
        by_fold: dict[str, str] = {fold(choice): choice for choice in choices}
        chosen = by_fold.get(fold(str(setting.value)))
        if chosen is None:
            self.problems.error(setting, f"{setting.key}: use one of {', '.join(choices)}.")
        return chosen

    def entries(self, setting: Setting, *allowed: str) -> dict[str, Any]:
        """Return the entries of a map, and report any key that is not allowed."""
        if not isinstance(setting.value, dict):
            self.problems.error(setting, f"{setting.key}: give a map of {', '.join(allowed)}.")
            return {}
        by_fold, entries = {fold(key): key for key in allowed}, {}
        for written, value in setting.value.items():
            key = by_fold.get(fold(written))
            if key is None:
                message = f"Unknown key {quoted(written)}.{suggestion(written, allowed)}"
                self.problems.error(setting, f"{setting.key}: {message}", written)
            elif key in entries:
                self.problems.error(setting, f"{quoted(key)} is given twice.", written)
            else:
                entries[key] = value
        return entries
