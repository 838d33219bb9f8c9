"""What `repocrew check` says about schedules, with no server to ask."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from repocrew.agents.cron import DEFAULT_MIN_MINUTES
from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import AgentFile
from repocrew.agents.next_run import depends_on_repository, interval_warning, next_run


def with_interval_warning(file: AgentFile) -> AgentFile:
    if warning := interval_warning(file.definition, DEFAULT_MIN_MINUTES):
        problem = file.problem_at("triggers", f"{warning} The server may have another value.")
        return replace(file, warnings=(*file.warnings, problem))
    return file


class NextRuns:
    def __init__(self, root: Path) -> None:
        self._root = root

    def of(self, file: AgentFile) -> datetime | None:
        agent = file.definition
        return None if file.errors else next_run(agent, self._repository_for(agent), 0)

    def lines(self, files: Sequence[AgentFile]) -> Iterator[str]:
        for file in files:
            if moment := self.of(file):
                is_guess = depends_on_repository(file.definition) and not self._origin
                note = ", or another time picked by the repository's name" if is_guess else ""
                yield f"Next run of {file.handle}: {moment:%Y-%m-%d %H:%M} UTC{note}"

    def _repository_for(self, agent: AgentDefinition) -> str:
        return self._origin if depends_on_repository(agent) else ""

    @cached_property
    def _origin(self) -> str:
        """The remote's `owner/name`, or an empty string."""
        with suppress(OSError):
            command = ["git", "config", "--get", "remote.origin.url"]
            url = subprocess.run(command, cwd=self._root, capture_output=True, check=False).stdout
            if found := re.search(r"([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url.decode(errors="replace")):
                return found[1]
        return ""
