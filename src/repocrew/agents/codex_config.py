"""Adds an exported agent to `.codex/config.toml`, and leaves every other byte as it is."""

import re
import tomllib

import tomli_w

from repocrew.agents.definition import AgentDefinition

_MARK = "# Written by `repocrew export`."


def with_agent(config: str, agent: AgentDefinition) -> str:
    """Raises `ValueError` if the config is invalid, or has another agent of that name."""
    file = f"agents/{agent.handle}.toml"
    opening = f"[agents.{agent.handle}] {_MARK}"
    newline = "\r\n" if "\r\n" in config else "\n"
    description = tomli_w.dumps({"description": agent.description}).rstrip("\n")
    table = _load(config).get("agents", {})
    if isinstance(table, dict) and agent.handle in table:
        entry = table[agent.handle]
        if not isinstance(entry, dict) or entry.get("config_file") != file:
            raise ValueError(f"it already has another `[agents.{agent.handle}]`")
        own = rf'(?m)^{re.escape(opening)}\r?\ndescription = "(?!"")[^\r\n]*'
        return re.sub(own, lambda _: f"{opening}{newline}{description}", config)
    if config:
        config += newline if config.endswith("\n") else newline * 2
    lines = [opening, description, f'config_file = "{file}"', ""]
    extended = config + newline.join(lines)
    _load(extended)  # This fails if `agents` is an inline table, which cannot be extended.
    return extended


def _load(config: str) -> dict[str, object]:
    return tomllib.loads(config.removeprefix("\ufeff"))
