"""The results of reading agent files: the agents, and the problems to tell authors about."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from repocrew.agents.definition import AgentDefinition
from repocrew.agents.files.rules import RepositoryRules


@dataclass(frozen=True, order=True)
class Problem:
    path: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


@dataclass(frozen=True)
class AgentFile:
    """An agent read from a file. With errors, it keeps the valid fields and must not start."""

    definition: AgentDefinition
    path: str
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    # The line on which each field is set, by attribute name.
    lines: Mapping[str, int] = field(default_factory=dict)
    # These files declare the same handle, and this one overrides them.
    shadows: tuple[str, ...] = ()
    # Whether `repocrew export` wrote the file. Such a copy never shadows its source.
    exported: bool = False

    @property
    def handle(self) -> str:
        return self.definition.handle

    def problem_at(self, field_name: str, message: str) -> Problem:
        """Locate a problem found later, such as an unknown connector, at its field's line."""
        return Problem(self.path, self.lines.get(field_name, 1), message)


@dataclass(frozen=True)
class AgentFiles:
    """The agents and skills that a repository declares."""

    # Each handle appears once.
    agents: tuple[AgentFile, ...] = ()
    shadowed: tuple[AgentFile, ...] = ()
    rules: RepositoryRules = field(default_factory=RepositoryRules)
    # Each skill's name, and the path of its `SKILL.md` with links resolved.
    skills: Mapping[str, str] = field(default_factory=dict)
    # Problems that belong to no agent.
    warnings: tuple[Problem, ...] = ()
    # Every path that was read, the targets of links included.
    sources: frozenset[str] = frozenset()

    @property
    def instruction_files(self) -> tuple[str, ...]:
        return self.rules.files

    @property
    def instructions(self) -> str:
        """The rules for all paths, as agents other than reviewers get them."""
        return "\n\n".join(rule.text for rule in self.rules.general(reviewer=False))

    @property
    def errors(self) -> tuple[Problem, ...]:
        return tuple(dict.fromkeys(error for agent in self.agents for error in agent.errors))


def describe(
    agent: AgentDefinition,
    path: str | None = None,
    errors: Iterable[Problem | str] = (),
    warnings: Iterable[Problem | str] = (),
    shadows: Iterable[str] = (),
) -> dict[str, Any]:
    """Describe an agent in the form that `check --json` and the API list."""
    return agent.to_spec() | {
        "name": agent.display_name,
        "path": path,
        "tools": agent.tool_names,
        "when_to_use_examples": list(agent.when_to_use_examples),
        "errors": [str(error) for error in errors],
        "warnings": [str(warning) for warning in warnings],
        "shadows": list(shadows),
    }
