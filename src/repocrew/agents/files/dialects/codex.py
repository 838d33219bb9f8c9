"""Reads the roles in Codex's `.codex/config.toml`, and its tool switches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from posixpath import normpath

from repocrew.agents.files.header import Setting, UnreadableError, decode
from repocrew.agents.files.layout import CODEX_CONFIG
from repocrew.agents.files.toml_header import TomlKeys, load_toml

# These keys under `[tools]` toggle optional features. They are not a list of allowed tools.
_EXTRAS = frozenset({"web_search", "view_image", "update_plan", "experimental_request_user_input"})


@dataclass(frozen=True)
class CodexRole:
    name: str
    line: int
    settings: tuple[Setting, ...]
    # The path, from the repository's root, of the file with the role's other settings.
    file: str | None


def read_roles(data: bytes) -> list[CodexRole]:
    """Return the roles under `[agents]`, or raise `UnreadableError`."""
    text = decode(data)
    tables = load_toml(text).get("agents")
    if not isinstance(tables, dict):
        return []
    lines, roles = TomlKeys(text, CODEX_CONFIG), []
    # `[agents]` also holds Codex's own limits, such as `max_threads`, which are not roles.
    for name, table in tables.items():
        if isinstance(table, dict):
            file = table.pop("config_file", None)
            line = lines.line("agents", name, "config_file")
            if not isinstance(file, str | None):
                raise UnreadableError(line, "`config_file` must be a path.")
            if file is not None:
                file = "../" if file.startswith("/") else normpath(f".codex/{file}")
            roles.append(CodexRole(name, line, tuple(lines.settings(table, "agents", name)), file))
    return roles


def translate_switches(settings: Iterable[Setting]) -> Iterator[Setting]:
    """Translate `[tools]` and `[features]` into our keys, and keep the other settings."""
    for setting in settings:
        table = setting.value if isinstance(setting.value, dict) else {}
        if setting.key == "features" and table.get("shell_tool") == "false":
            yield replace(setting, key="disallowedTools", value="run_command")
        elif setting.key == "tools" and table:
            if others := {name: on for name, on in table.items() if name not in _EXTRAS}:
                yield replace(setting, value=others)
        else:
            yield setting
