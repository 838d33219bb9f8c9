"""The agents that `.codex/config.toml` declares under `[agents.NAME]`."""

from dataclasses import dataclass
from posixpath import normpath

from repocrew.agents.files.header import Setting, UnreadableError, decode
from repocrew.agents.files.layout import CODEX_CONFIG
from repocrew.agents.files.toml_header import TomlKeys, load_toml


@dataclass(frozen=True)
class Role:
    name: str
    line: int
    settings: tuple[Setting, ...]
    # The file that holds the rest of its settings, from the repository's root.
    file: str | None


def read_roles(data: bytes) -> list[Role]:
    """Raises `UnreadableError`."""
    text = decode(data)
    tables = load_toml(text).get("agents")
    if not isinstance(tables, dict):
        return []
    lines, roles = TomlKeys(text, CODEX_CONFIG), []
    # Beside the tables stand Codex's own limits, such as `max_threads`.
    for name, table in tables.items():
        if isinstance(table, dict):
            file = table.pop("config_file", None)
            line = lines.line("agents", name, "config_file")
            if not isinstance(file, str | None):
                raise UnreadableError(line, "`config_file` must be a path.")
            if file is not None:
                file = "../" if file.startswith("/") else normpath(f".codex/{file}")
            roles.append(Role(name, line, tuple(lines.settings(table, "agents", name)), file))
    return roles
