"""Parses one file's bytes into agents. Bad input is reported and never raises."""

from collections.abc import Sequence
from dataclasses import replace

from repocrew.agents.files import frontmatter, layout
from repocrew.agents.files.building import FileDefaults, build, unreadable_agent
from repocrew.agents.files.dialects.codex import translate_switches
from repocrew.agents.files.factory import parse_factory
from repocrew.agents.files.header import ProblemCollector, Setting, UnreadableError, decode
from repocrew.agents.files.keys import DESCRIPTIVE, known_key
from repocrew.agents.files.results import AgentFile
from repocrew.agents.files.toml_header import TomlKeys, load_toml
from repocrew.agents.files.yaml_header import read_header

# `repocrew export` starts each file with this comment, which is valid in YAML and TOML.
EXPORT_MARK = "# Written by `repocrew export`. Remove this line to keep your own edits."


def parse_file(path: str, data: bytes) -> tuple[AgentFile, ...]:
    """Parse a file's agents. This is pure, so results can be cached by path and blob SHA."""
    if path == layout.FACTORY:
        return parse_factory(data)
    return (parse_agent(path, data, layout.call_name(path)),)


def parse_agent(
    path: str,
    data: bytes,
    name: str,
    table: Sequence[Setting] = (),
    project_rules: Sequence[Setting] = (),
) -> AgentFile:
    """Parse a Markdown or TOML file. `table` is the agent's entry in `.codex/config.toml`."""
    problems = ProblemCollector(path)
    try:
        text = frontmatter.unfenced(decode(data))
        settings, body = _settings_and_body(text, problems)
    except UnreadableError as error:
        return unreadable_agent(path, name, str(error), error.line)
    own = {known_key(setting.key) for setting in settings or ()} & DESCRIPTIVE
    added = [setting for setting in table if known_key(setting.key) not in own]
    tools = "custom" if settings is None else layout.default_tools(path)
    defaults = FileDefaults(
        name, tools, strict=path.startswith(".distroface/"), project_rules=project_rules
    )
    agent = build(defaults, [*added, *(settings or ())], body, problems)
    if not agent.definition.instructions and not agent.errors:
        empty = agent.problem_at("instructions", "The agent has no instructions.")
        agent = replace(agent, warnings=(empty, *agent.warnings))
    return replace(agent, exported=is_exported(text))


def is_exported(text: str) -> bool:
    return EXPORT_MARK in text.split("\n", 2)[:2]


def _settings_and_body(text: str, problems: ProblemCollector) -> tuple[list[Setting] | None, str]:
    if problems.path.lower().endswith(".toml"):
        document = load_toml(text)
        return list(translate_switches(TomlKeys(text, problems.path).settings(document))), ""
    parts = frontmatter.split(text, problems)
    if parts.header is None:
        return None, parts.body
    return read_header(parts.header, parts.first_line, problems), parts.body
