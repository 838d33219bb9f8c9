"""Reads all of a repository's agents from its tree and the relevant files' contents."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from repocrew.agents.definition import handle_problem
from repocrew.agents.files.building import unreadable_agent
from repocrew.agents.files.discovery import TOO_MANY, CandidateFile, discover
from repocrew.agents.files.header import MAX_PROBLEMS
from repocrew.agents.files.layout import MAX_AGENTS
from repocrew.agents.files.parsing import parse_agent, parse_file
from repocrew.agents.files.results import AgentFile, AgentFiles
from repocrew.agents.files.rule_files import read_rules
from repocrew.agents.files.rules import RepositoryRules
from repocrew.agents.files.tree import FileTree
from repocrew.agents.spelling import quoted

Parse = Callable[[str, bytes], tuple[AgentFile, ...]]


def needed_paths(
    tree: FileTree, contents: Mapping[str, bytes], *, shared: bool = False
) -> list[str]:
    """Return the paths still to fetch. Call it until none is left, as files can name others."""
    rules = frozenset() if shared else read_rules(tree, contents)[0].sources
    return sorted((discover(tree, contents, shared=shared).sources | rules) - contents.keys())


def read_agents(
    tree: FileTree,
    contents: Mapping[str, bytes],
    *,
    app_slug: str = "",
    shared: bool = False,
    parse: Parse = parse_file,
    rule_paths: Iterable[str] = (),
) -> AgentFiles:
    """With `shared`, reads only `shared-agents/`. `parse` may be a caching `parse_file`.

    Rule files below the root are read only if they are among `rule_paths`.
    """
    found = discover(tree, contents, shared=shared)
    files = [
        agent
        for candidate in found.candidates
        for agent in _check_handles(_agents_of(candidate, contents, parse), app_slug)
    ]
    agents, shadowed = _resolve_duplicates(files)
    agents[MAX_AGENTS:] = [_with_error(agent, TOO_MANY) for agent in agents[MAX_AGENTS:]]
    if not shared:
        agents = [_check_skills(agent, found.skills) for agent in agents]
    rules, warnings = (RepositoryRules(), []) if shared else read_rules(tree, contents, rule_paths)
    return AgentFiles(
        agents=tuple(agents),
        shadowed=tuple(shadowed),
        rules=rules,
        skills=found.skills,
        warnings=(*found.warnings, *warnings),
        sources=found.sources | rules.sources,
    )


def _agents_of(file: CandidateFile, contents: Mapping[str, bytes], parse: Parse) -> list[AgentFile]:
    if file.refusal:
        return [unreadable_agent(file.path, file.name, file.refusal, file.line)]
    data = contents[file.real_path] if file.real_path else b""
    if file.table is not None or file.project_rules:
        return [parse_agent(file.path, data, file.name, file.table or (), file.project_rules)]
    return list(parse(file.path, data))


def _check_handles(agents: list[AgentFile], app_slug: str) -> list[AgentFile]:
    """Report an invalid handle as an error on every agent of the file."""
    errors = {
        agent.problem_at("handle", problem)
        for agent in agents
        if (problem := handle_problem(agent.handle, app_slug))
    }
    if not errors:
        return agents
    return [replace(agent, errors=tuple(sorted({*agent.errors, *errors}))) for agent in agents]


def _with_error(agent: AgentFile, message: str) -> AgentFile:
    return agent if agent.errors else replace(agent, errors=(agent.problem_at("handle", message),))


def _resolve_duplicates(files: Iterable[AgentFile]) -> tuple[list[AgentFile], list[AgentFile]]:
    by_handle: dict[str, list[AgentFile]] = {}
    for agent in files:
        by_handle.setdefault(agent.handle, []).append(agent)
    agents, shadowed = [], []
    for same in by_handle.values():
        winner, *losers = sorted(same, key=lambda agent: agent.exported)
        message = f"This file is not used: {winner.path} has the handle {quoted(winner.handle)}."
        notes = [loser.problem_at("handle", message) for loser in losers if not loser.exported]
        paths = tuple(loser.path for loser in losers)
        warnings = (*winner.warnings, *notes[:MAX_PROBLEMS])
        agents.append(replace(winner, shadows=paths, warnings=warnings))
        shadowed += losers
    return agents, shadowed


def _check_skills(agent: AgentFile, skills: Mapping[str, str]) -> AgentFile:
    missing = [name for name in agent.definition.skills if name not in skills][:MAX_PROBLEMS]
    notes = [agent.problem_at("skills", f"There is no skill {quoted(name)}.") for name in missing]
    return replace(agent, warnings=(*agent.warnings, *notes)) if notes else agent
