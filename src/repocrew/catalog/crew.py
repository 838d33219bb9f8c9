"""Merges a repository's agents from every source, and resolves duplicate handles."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files import AgentFiles
from repocrew.settings import Policy
from repocrew.triggers.matching import names_of

# These are in order of precedence, highest first.
SOURCES = ("repo", "file", "org", "shared", "system")


@dataclass(frozen=True)
class Member:
    definition: AgentDefinition
    id: str
    source: str
    path: str | None = None
    errors: tuple[str, ...] = ()
    # These are listed as errors, but do not stop the agent from starting.
    harmless_errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # This agent overrides these others, which have the same handle.
    shadows: tuple[str, ...] = ()

    @property
    def handle(self) -> str:
        return self.definition.handle

    @property
    def can_start(self) -> bool:
        return self.definition.enabled and not self.errors

    @property
    def place(self) -> str:
        if self.source == "file":
            return self.path or ""
        return f"the shared {self.path}" if self.path else f"the one stored at {self.source} scope"


@dataclass(frozen=True)
class Crew:
    # This is the default branch's commit, or None in an empty repository.
    commit: str | None
    members: tuple[Member, ...]
    policy: Policy
    files: AgentFiles
    # Shadowed agents are included, so that their schedules go on once nothing hides them.
    scheduled: tuple[Member, ...] = ()

    @property
    def instruction_files(self) -> tuple[str, ...]:
        return self.files.instruction_files

    @property
    def skills(self) -> Mapping[str, str]:
        return self.files.skills

    def find(self, name: str) -> Member | None:
        return next((m for m in self.members if name.lower() in names_of(m.definition)), None)


def resolve_handles(candidates: Iterable[Member]) -> tuple[Member, ...]:
    """Keep one agent for each handle. The narrowest source wins, unless a wider one is locked."""
    by_handle: dict[str, list[Member]] = defaultdict(list)
    for member in sorted(candidates, key=lambda each: SOURCES.index(each.source)):
        by_handle[member.handle].append(member)
    return tuple(_winner(duplicates) for _, duplicates in sorted(by_handle.items()))


def _winner(duplicates: list[Member]) -> Member:
    winner = next((each for each in reversed(duplicates) if each.definition.locked), duplicates[0])
    hidden = tuple(each.place for each in duplicates if each is not winner)
    return replace(winner, shadows=winner.shadows + hidden) if hidden else winner
